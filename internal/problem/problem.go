// Package problem is the error that a person reads: what kind it is, what went wrong, and what to do about it.
package problem

import (
	"errors"
	"fmt"
	"io/fs"
)

// Code is the kind of a problem. It decides the exit status and the HTTP status, and travels as ctl.Error's code.
type Code string

// The codes. Package ctl says what each means.
const (
	Invalid  Code = "invalid"
	Policy   Code = "policy"
	Conflict Code = "conflict"
	Denied   Code = "denied"
	NotFound Code = "not_found"
	TooLarge Code = "too_large"
	Busy     Code = "busy"
	Stopping Code = "stopping"
	Failed   Code = "failed"
)

// ErrUsage marks a request that cannot be met as it is put.
var ErrUsage = errors.New("wrong usage")

// Error is an error with a hint.
type Error struct {
	// Code may be empty, which leaves it to the cause.
	Code Code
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

// New returns an error with this code and a hint, which may be empty.
func (c Code) New(fix, format string, args ...any) error {
	return &Error{Code: c, Message: fmt.Sprintf(format, args...), Fix: fix}
}

// Usage returns an ErrUsage, whose code is Invalid.
func Usage(fix, format string, args ...any) error { return New(ErrUsage, fix, format, args...) }

// CodeOf returns the outermost code that an error carries, or else Failed.
func CodeOf(err error) Code {
	found, ok := errors.AsType[*Error](err)
	for ok && found.Code == "" {
		found, ok = errors.AsType[*Error](found.Cause)
	}
	switch {
	case ok:
		return found.Code
	case errors.Is(err, ErrUsage):
		return Invalid
	}
	return Failed
}

// ForTools gives an error of the changes, checkpoint or restore tool a cause that package tools has a code for.
func ForTools(err error) error {
	var fix string
	if found, ok := errors.AsType[*Error](err); ok {
		fix = found.Fix
	}
	switch CodeOf(err) {
	case NotFound:
		return New(fs.ErrNotExist, "the changes tool lists the checkpoints", "%v", err)
	case Invalid:
		return New(fs.ErrInvalid, fix, "%v", err)
	case Conflict:
		return New(fs.ErrPermission, fix, "%v", err)
	}
	return err
}
