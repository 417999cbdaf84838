package shacl

import (
	"encoding/base64"
	"strings"
	"time"

	"github.com/lake-go/lake/internal/turtle"
)

// wellFormed reports whether a literal's form fits its datatype. Only XSD's
// datatypes say what fits.
func wellFormed(t turtle.Term) bool {
	if name, ok := strings.CutPrefix(t.Datatype, turtle.XSD); ok {
		fits := lexicalSpace(name)
		return fits != nil && fits(t.Value)
	}
	return t.Datatype != turtle.RDF+"langString" || t.Lang != ""
}

// lexicalSpace returns the test of an XSD datatype, or nil if we have none.
func lexicalSpace(name string) func(string) bool {
	switch name {
	case "string", "anyURI":
		return func(string) bool { return true }
	case "normalizedString":
		return func(s string) bool { return !strings.ContainsAny(s, "\t\r\n") }
	case "token":
		return func(s string) bool {
			return !strings.ContainsAny(s, "\t\r\n") && (s == "" || !strings.Contains(" "+s+" ", "  "))
		}
	case "hexBinary":
		return func(s string) bool { return len(s)%2 == 0 && strings.Trim(s, "0123456789abcdefABCDEF") == "" }
	case "base64Binary":
		return func(s string) bool {
			_, err := base64.StdEncoding.Strict().DecodeString(strings.ReplaceAll(s, " ", ""))
			return err == nil
		}
	case "duration":
		return isDuration
	case "dateTimeStamp":
		return func(s string) bool { return parseTime("dateTime", s).zoned }
	}
	if _, _, ok := integerRange(name); ok || timeLayout(name) != "" || name == "boolean" || name == "decimal" || name == "float" || name == "double" {
		return func(s string) bool { return parseValue(name, s).family != "" }
	}
	return nil
}

// integerRange returns the bounds of an integer datatype; "" is unbounded.
func integerRange(name string) (low, high string, ok bool) {
	switch name {
	case "integer":
		return "", "", true
	case "nonNegativeInteger":
		return "0", "", true
	case "positiveInteger":
		return "1", "", true
	case "nonPositiveInteger":
		return "", "0", true
	case "negativeInteger":
		return "", "-1", true
	case "long":
		return "-9223372036854775808", "9223372036854775807", true
	case "int":
		return "-2147483648", "2147483647", true
	case "short":
		return "-32768", "32767", true
	case "byte":
		return "-128", "127", true
	case "unsignedLong":
		return "0", "18446744073709551615", true
	case "unsignedInt":
		return "0", "4294967295", true
	case "unsignedShort":
		return "0", "65535", true
	case "unsignedByte":
		return "0", "255", true
	}
	return "", "", false
}

func timeLayout(name string) string {
	switch name {
	case "dateTime":
		return "2006-01-02T15:04:05"
	case "date":
		return time.DateOnly
	case "time":
		return time.TimeOnly
	case "gYear":
		return "2006"
	case "gYearMonth":
		return "2006-01"
	case "gMonth":
		return "--01"
	case "gMonthDay":
		return "--01-02"
	case "gDay":
		return "---02"
	}
	return ""
}

// parseTime reads a date or time, in the years 0000 to 9999.
func parseTime(name, s string) value {
	layout, zoned := timeLayout(name), false
	if n := len(s); strings.HasSuffix(s, "Z") || n > 6 && s[n-3] == ':' && (s[n-6] == '+' || s[n-6] == '-') {
		layout, zoned = layout+"Z07:00", true
	}
	hour := strings.Index(layout, "15")
	if hour >= 0 && (len(s) < hour+3 || s[hour+2] != ':' || strings.Contains(s, ",")) {
		return value{} // Go would take "9:00:00" and a decimal comma
	}
	endOfDay := hour >= 0 && strings.HasPrefix(s[hour:], "24:00:00")
	if endOfDay {
		s = s[:hour] + "00" + s[hour+2:]
	}
	t, err := time.Parse(layout, s)
	if _, offset := t.Zone(); err != nil || max(offset, -offset) > 14*3600 || endOfDay && t.Nanosecond() != 0 {
		return value{}
	}
	if endOfDay && name == "dateTime" {
		t = t.Add(24 * time.Hour)
	}
	return value{family: name, time: t, zoned: zoned}
}

func isDuration(s string) bool {
	rest, ok := strings.CutPrefix(strings.TrimPrefix(s, "-"), "P")
	date, clock, hasClock := strings.Cut(rest, "T")
	return ok && rest != "" && hasClock == (clock != "") && hasUnits(date, "YMD") && hasUnits(clock, "HMS")
}

// hasUnits reports whether s is numbers, each followed by a later one of units.
func hasUnits(s, units string) bool {
	for _, unit := range units {
		if number, rest, ok := strings.Cut(s, string(unit)); ok {
			whole, fraction, dotted := strings.Cut(number, ".")
			if whole == "" || !allDigits(whole) || !allDigits(fraction) || dotted && (unit != 'S' || fraction == "") {
				return false
			}
			s = rest
		}
	}
	return s == ""
}

func allDigits(s string) bool { return strings.TrimLeft(s, "0123456789") == "" }
