package main

import (
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

// timeout is the value of --timeout. As for timeout(1), a plain number is seconds, and 0 is no limit.
type timeout time.Duration

func timeoutFlag(cmd *cobra.Command, limit *time.Duration, usage string) {
	cmd.Flags().Var((*timeout)(limit), "timeout", usage)
}

func (t *timeout) Type() string { return "DURATION" }

func (t *timeout) String() string {
	if *t == 0 {
		return ""
	}
	return time.Duration(*t).String()
}

func (t *timeout) Set(text string) error {
	limit, err := time.ParseDuration(text)
	if isNumber := text != "" && strings.Trim(text, "0123456789.") == ""; isNumber {
		limit, err = time.ParseDuration(text + "s")
	}
	if err != nil || limit < 0 {
		return errors.New("give a duration such as 30s, 5m or 1h30m")
	}
	*t = timeout(limit)
	return nil
}
