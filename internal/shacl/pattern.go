package shacl

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/lake-go/lake/internal/text"
)

// compilePattern translates an XPath regular expression into Go's, which match
// in linear time. What Go lacks, or would read differently, is an error.
func compilePattern(pattern, flags string) (*regexp.Regexp, error) {
	if strings.Trim(flags, "ismxq") != "" {
		return nil, fmt.Errorf("the flags %s are not all from i, s, m, x and q", text.Quote(flags))
	}
	var out strings.Builder
	for _, flag := range "ism" {
		if strings.ContainsRune(flags, flag) {
			fmt.Fprintf(&out, "(?%c)", flag)
		}
	}
	if strings.Contains(flags, "q") {
		return regexp.Compile(out.String() + regexp.QuoteMeta(pattern))
	}
	dotAll, spaced, inClass := strings.Contains(flags, "s"), strings.Contains(flags, "x"), false
	for i := 0; i < len(pattern); i++ {
		switch c := pattern[i]; {
		case c == '\\' && i+1 < len(pattern):
			i++
			out.WriteString(translateEscape(pattern[i], inClass))
		case c == '[' && inClass:
			return nil, errors.New("subtraction from a character class is not supported")
		case c == '.' && !inClass && !dotAll:
			out.WriteString(`[^\n\r]`)
		case spaced && !inClass && strings.IndexByte(" \t\r\n", c) >= 0:
		default:
			inClass = c == '[' || inClass && c != ']'
			out.WriteByte(c)
		}
	}
	return regexp.Compile(out.String())
}

// translateEscape spells out the classes that are Unicode in XPath and ASCII in Go.
func translateEscape(c byte, inClass bool) string {
	var class string
	switch c {
	case 'd':
		class = `\p{Nd}`
	case 'D':
		class = `\P{Nd}`
	case 'w':
		class = `\p{L}\p{M}\p{N}\p{S}`
	case 'W':
		class = `\p{P}\p{Z}\p{C}`
	default:
		return string([]byte{'\\', c})
	}
	if inClass {
		return class
	}
	return "[" + class + "]"
}
