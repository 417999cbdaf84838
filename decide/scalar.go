package decide

import (
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/lake-go/lake/internal/text"
)

// text reads a single value, which may not be blank.
func (v value) text() string {
	s := strings.TrimSpace(v.node.Value)
	switch {
	case v.node.Kind != yaml.ScalarNode:
		v.fail("want a single value, not a list or keys")
	case v.empty() || s == "":
		v.fail("the value is missing")
	}
	return s
}

// word reads a value whose letter case means nothing.
func (v value) word() string { return strings.ToLower(v.text()) }

// parsed reads s, the text of v, with parse.
func parsed[T any](v value, s string, parse func(string) (T, error)) T {
	t, err := parse(s)
	if err != nil {
		v.fail("%w", err)
	}
	return t
}

func (v value) boolean() bool {
	switch v.word() {
	case "true", "yes", "on":
		return true
	case "false", "no", "off":
	default:
		v.fail("%s is not true or false", text.Quote(v.node.Value))
	}
	return false
}

var decimal = regexp.MustCompile(`^(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$`)

// number reads a decimal number from low to high.
func (v value) number(low, high float64) float64 {
	s := v.text()
	n, err := strconv.ParseFloat(s, 64)
	if !decimal.MatchString(s) || err != nil || n < low || n > high {
		v.fail("%s is not a number from %.0f to %.0f, written with no comma", text.Quote(s), low, high)
	}
	return n
}

// at notes the line on which a value was given.
func at[T any](v value, t T) setting[T] { return setting[T]{t, v.line} }
