package main

import (
	"testing"

	"github.com/lake-go/lake/internal/scene"
)

// The tests in internal/e2e run this program as a process, beside the others.

func TestUsage(t *testing.T) {
	scene.Misuse(t, run, "", "-sandbox -pair", "-sandbox -data d", "-sandbox -data d -pair -rules r", "-data d -rules r", "-data d -pair")
}
