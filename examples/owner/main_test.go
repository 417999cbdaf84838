package main

import (
	"testing"

	"github.com/lake-go/lake/internal/scene"
)

// The tests in internal/e2e run this program as a process, beside the others.

func TestUsage(t *testing.T) {
	scene.Misuse(t, run, "", "list", "-house h -key k", "-house h -key k allow", "-house h -key k list all", "-house h -key k export")
}
