package odrl

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/lake-go/lake/internal/text"
)

// Money is a number of US cents. In JSON it is a number of dollars.
type Money int64

// MaxMoney is the most that is read or written: a thousand million dollars.
// Ninety million such amounts add up without overflow.
const MaxMoney Money = 100_000_000_000

// ParseMoney reads a decimal number of dollars, such as "5", "4.50" or "1e3",
// exactly. It refuses a negative amount and a fraction of a cent.
func ParseMoney(s string) (Money, error) {
	refuse := func(why string) (Money, error) { return 0, fmt.Errorf("the amount %s %s", text.Quote(s), why) }
	mantissa, power, scientific := strings.Cut(strings.ToLower(s), "e")
	dollars, fraction, _ := strings.Cut(mantissa, ".")
	digits, exponent := dollars+fraction, int64(0)
	var err error
	if scientific {
		exponent, err = strconv.ParseInt(power, 10, 16)
	}
	switch {
	case strings.HasPrefix(s, "-"):
		return refuse("is negative")
	case strings.Contains(s, ","):
		return refuse("has a comma: write dollars like 4.50 or 1200")
	case err != nil || !allDigits(digits):
		return refuse("is not a number of dollars like 4.50")
	}
	// The amount is significant × 10^zeros cents.
	trimmed := strings.TrimRight(digits, "0")
	zeros := int(exponent) + 2 - len(fraction) + len(digits) - len(trimmed)
	significant := strings.TrimLeft(trimmed, "0")
	switch {
	case significant == "":
		return 0, nil
	case zeros < 0:
		return refuse("is not a whole number of cents")
	case len(significant)+zeros <= 18:
		if cents, err := strconv.ParseInt(significant+strings.Repeat("0", zeros), 10, 64); err == nil && Money(cents) <= MaxMoney {
			return Money(cents), nil
		}
	}
	return refuse("is over the limit of " + MaxMoney.String() + " dollars")
}

func allDigits(s string) bool { return s != "" && strings.Trim(s, "0123456789") == "" }

// String returns dollars with two decimals, as in "5.00".
func (m Money) String() string {
	sign, cents := "", uint64(m)
	if m < 0 {
		sign, cents = "-", -cents
	}
	return fmt.Sprintf("%s%d.%02d", sign, cents/100, cents%100)
}

func (m Money) check() error {
	if m < 0 || m > MaxMoney {
		return fmt.Errorf("the amount %s is not between 0 and %s dollars", m, MaxMoney)
	}
	return nil
}

// MarshalJSON writes the shortest number of dollars, as JCS would.
func (m Money) MarshalJSON() ([]byte, error) {
	if err := m.check(); err != nil {
		return nil, err
	}
	return []byte(strings.TrimSuffix(strings.TrimRight(m.String(), "0"), ".")), nil
}

// UnmarshalJSON reads a JSON number of dollars. A string or null is an error.
func (m *Money) UnmarshalJSON(data []byte) error {
	if quoted, err := strconv.Unquote(string(data)); err == nil {
		return fmt.Errorf("the amount %s must be a JSON number like 4.50, not a string", text.Quote(quoted))
	}
	parsed, err := ParseMoney(string(data))
	if err == nil {
		*m = parsed
	}
	return err
}
