// Package problem is the error that a person reads: what kind it is, what went wrong, and what to do about it.
package problem

import (
	"errors"
	"fmt"
)

// ErrUsage marks a request that cannot be met as it is put.
var ErrUsage = errors.New("wrong usage")

// Error is an error with a hint.
type Error struct {
	// Cause is what errors.Is finds. It may be nil.
	Cause        error
	Message, Fix string
}

func (e *Error) Error() string { return e.Message }
func (e *Error) Unwrap() error { return e.Cause }

// Hint says what to do about it.
func (e *Error) Hint() string { return e.Fix }

// New returns an error with a cause, which may be nil, and a hint.
func New(cause error, fix, format string, args ...any) error {
	return &Error{Cause: cause, Message: fmt.Sprintf(format, args...), Fix: fix}
}

// Usage returns an ErrUsage.
func Usage(fix, format string, args ...any) error { return New(ErrUsage, fix, format, args...) }
