package shacl

import (
	"cmp"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/lake-go/lake/internal/turtle"
)

// An order is the outcome of a comparison, or a set of them. Zero means that
// the values cannot be compared, which breaks any constraint that tries.
type order uint8

const (
	less order = 1 << iota
	equal
	greater
)

// orderOf converts -1, 0 or +1.
func orderOf(sign int) order { return 1 << (sign + 1) }

// A value is what a literal denotes, as far as SPARQL's < needs to know.
type value struct {
	family string // values compare only within one; "" if ill-formed or unordered
	text   string // a string, a boolean as 0 or 1, or an exact number's digits
	approx bool   // a float or a double
	float  float64
	time   time.Time
	zoned  bool
}

func valueOf(t turtle.Term) value {
	if name, ok := strings.CutPrefix(t.Datatype, turtle.XSD); ok {
		return parseValue(name, t.Value)
	}
	return value{}
}

func parseValue(name, s string) value {
	switch name {
	case "string":
		return value{family: name, text: s}
	case "boolean":
		switch s {
		case "true", "1":
			return value{family: name, text: "1"}
		case "false", "0":
			return value{family: name, text: "0"}
		}
	case "decimal":
		if isDecimal(s) {
			return value{family: "number", text: s}
		}
	case "float", "double":
		return parseFloat(name, s)
	case "dateTimeStamp":
		return parseTime("dateTime", s)
	}
	if timeLayout(name) != "" {
		return parseTime(name, s)
	}
	low, high, ok := integerRange(name)
	if !ok || !isInteger(s) || low != "" && compareDecimals(s, low) < 0 || high != "" && compareDecimals(s, high) > 0 {
		return value{}
	}
	return value{family: "number", text: s}
}

func parseFloat(name, s string) value {
	mantissa, exponent, scaled := strings.Cut(strings.Replace(s, "E", "e", 1), "e")
	if s != "NaN" && unsigned(s) != "INF" && (!isDecimal(mantissa) || scaled && !isInteger(exponent)) {
		return value{}
	}
	bits := 64
	if name == "float" {
		bits = 32
	}
	f, _ := strconv.ParseFloat(s, bits) // out of range is infinite, in XSD too
	return value{family: "number", approx: true, float: f}
}

func (a value) compare(b value) order {
	switch {
	case a.family == "" || a.family != b.family:
		return 0
	case a.approx || b.approx:
		x, y := a.asFloat(), b.asFloat()
		if math.IsNaN(x) || math.IsNaN(y) {
			return 0
		}
		return orderOf(cmp.Compare(x, y))
	case a.family == "number":
		return orderOf(compareDecimals(a.text, b.text))
	case a.family == "string" || a.family == "boolean":
		return orderOf(strings.Compare(a.text, b.text))
	case a.zoned != b.zoned && a.time.Sub(b.time).Abs() <= 14*time.Hour:
		return 0 // the missing zone could put it on either side
	}
	return orderOf(a.time.Compare(b.time))
}

func (a value) asFloat() float64 {
	if a.approx {
		return a.float
	}
	f, _ := strconv.ParseFloat(a.text, 64)
	return f
}

func unsigned(s string) string {
	if s != "" && (s[0] == '+' || s[0] == '-') {
		return s[1:]
	}
	return s
}

func isInteger(s string) bool { return unsigned(s) != "" && allDigits(unsigned(s)) }

func isDecimal(s string) bool {
	whole, fraction, _ := strings.Cut(unsigned(s), ".")
	return len(whole)+len(fraction) > 0 && allDigits(whole) && allDigits(fraction)
}

// compareDecimals is exact and, unlike parsing with math/big, linear in the digits.
func compareDecimals(a, b string) int {
	split := func(s string) (sign int, whole, fraction string) {
		whole, fraction, _ = strings.Cut(unsigned(s), ".")
		whole, fraction = strings.TrimLeft(whole, "0"), strings.TrimRight(fraction, "0")
		switch {
		case whole == "" && fraction == "":
			return 0, "", ""
		case s[0] == '-':
			return -1, whole, fraction
		}
		return 1, whole, fraction
	}
	aSign, aWhole, aFraction := split(a)
	bSign, bWhole, bFraction := split(b)
	magnitude := cmp.Or(cmp.Compare(len(aWhole), len(bWhole)), strings.Compare(aWhole, bWhole), strings.Compare(aFraction, bFraction))
	return cmp.Or(cmp.Compare(aSign, bSign), aSign*magnitude)
}
