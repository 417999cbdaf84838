package main

import (
	"testing"

	"github.com/lake-go/lake/internal/scene"
)

// The tests in internal/e2e run this program as a process, beside the others.

func TestUsage(t *testing.T) {
	scene.Misuse(t, run, "", "-sandbox -data d", "-sandbox -data d -key k h", "-price 4,50 h", "-retention forever h")
}
