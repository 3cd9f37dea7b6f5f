package main

import (
	"os"
	"testing"

	"github.com/agentfs-go/agentfs/internal/e2e"
)

func TestMain(m *testing.M) { os.Exit(e2e.Main(m)) }

func TestScripts(t *testing.T) { e2e.Scripts(t, "testdata/script") }
