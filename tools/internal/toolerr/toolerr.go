// Package toolerr is the error that a tool reports: a code for programs, and a
// message and a hint for the model that must mend its call.
package toolerr

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"
)

// Code is the kind of a failure.
type Code string

// The codes that a result can carry.
const (
	Invalid       Code = "invalid"
	NotFound      Code = "not_found"
	Exists        Code = "exists"
	NotADirectory Code = "not_a_directory"
	IsADirectory  Code = "is_a_directory"
	NotEmpty      Code = "not_empty"
	Denied        Code = "denied"
	Outside       Code = "outside"
	TooLarge      Code = "too_large"
	Binary        Code = "binary"
	NoMatch       Code = "no_match"
	Ambiguous     Code = "ambiguous"
	Stale         Code = "stale"
	Unavailable   Code = "unavailable"
	Internal      Code = "internal"
)

// Error is a failure as it appears in a result.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"error"`
	Hint    string `json:"hint,omitempty"`
}

func (e *Error) Error() string { return e.Message }

// New returns an error with a formatted message.
func (c Code) New(format string, a ...any) *Error {
	return &Error{Code: c, Message: fmt.Sprintf(format, a...)}
}

// Hintf sets the hint and returns e.
func (e *Error) Hintf(format string, a ...any) *Error {
	e.Hint = fmt.Sprintf(format, a...)
	return e
}

// From gives any error a code.
func From(err error) *Error {
	if known, ok := errors.AsType[*Error](err); ok {
		return known
	}
	e := &Error{Code: Internal, Message: err.Error()}
	for _, kind := range []struct {
		cause error
		code  Code
		hint  string
	}{
		{context.DeadlineExceeded, Unavailable, "the call ran out of time: ask for less at once"},
		{context.Canceled, Unavailable, ""},
		{syscall.ENOTEMPTY, NotEmpty, ""}, // before ErrExist, which it also is
		{fs.ErrNotExist, NotFound, ""},
		{fs.ErrExist, Exists, ""},
		{fs.ErrPermission, Denied, "file_info shows the rights on a path"},
		{syscall.EROFS, Denied, ""},
		{syscall.EBUSY, Denied, ""},
		{syscall.ENOTDIR, NotADirectory, ""},
		{syscall.EISDIR, IsADirectory, ""},
		{syscall.EXDEV, Outside, ""},
		{syscall.ENOSPC, TooLarge, "there is no room left: delete files that you made and no longer need"},
		{syscall.EDQUOT, TooLarge, ""},
		{syscall.EFBIG, TooLarge, ""},
		{syscall.ESTALE, Stale, "the file changed meanwhile: try again"},
		{syscall.ENAMETOOLONG, Invalid, ""},
		{syscall.ELOOP, Invalid, ""},
		{syscall.ENXIO, Invalid, ""},
		{syscall.EINVAL, Invalid, ""},
		{fs.ErrInvalid, Invalid, ""},
		{errors.ErrUnsupported, Unavailable, ""},
	} {
		if errors.Is(err, kind.cause) {
			e.Code, e.Hint = kind.code, kind.hint
			break
		}
	}
	var hinted interface{ Hint() string }
	if errors.As(err, &hinted) && hinted.Hint() != "" {
		e.Hint = hinted.Hint()
	}
	return e
}

// Within says where an error happened, and keeps its code and hint.
func Within(where string, err error) error {
	e := *From(err)
	e.Message = where + ": " + e.Message
	return &e
}

// At words an error of a file system by the path that the caller knows. It returns nil for nil.
func At(path string, err error) error {
	if err == nil {
		return nil
	}
	if known, ok := errors.AsType[*Error](err); ok {
		return known
	}
	e := From(err)
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	} else if cause, ok := errors.AsType[*os.LinkError](err); ok {
		err = cause.Err
	}
	e.Message = fmt.Sprintf("%q: %v", path, err)
	return e
}
