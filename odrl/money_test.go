package odrl_test

import (
	"encoding/json"
	"math"
	"math/big"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lake-go/lake/odrl"
)

func TestMoneyIsReadExactly(t *testing.T) {
	for s, want := range map[string]odrl.Money{
		"0": 0, "5": 500, "4.5": 450, "0.29": 29, "19.99": 1999, "5.000": 500, "010": 1000, ".5": 50,
		"1e3": 100_000, "125E-2": 125, "0e999": 0, "1000000000": odrl.MaxMoney,
	} {
		got, err := odrl.ParseMoney(s)
		require.NoError(t, err, s)
		require.Equal(t, want, got, s)
	}
	var sums []odrl.Money
	require.NoError(t, json.Unmarshal([]byte(`[0.10, 0.1, 0.09, 0.29]`), &sums))
	require.Equal(t, sums[3], sums[0]+sums[1]+sums[2])
}

func TestWhatIsNotWholeCentsIsRefused(t *testing.T) {
	for s, cause := range map[string]string{
		"0.005": "whole number of cents", "1e-3": "whole number of cents", "0.30000000000000004": "whole number of cents",
		"-1": "negative", "4,50": "comma", "1000000000.01": "over the limit", "1e400": "over the limit",
		strings.Repeat("9", 1<<20): "over the limit",
		"":                         "not a number", ".": "not a number", ".nan": "not a number", "$5": "not a number",
		"0x10": "not a number", "1_0": "not a number", "1e": "not a number", "1.2.3": "not a number",
	} {
		_, err := odrl.ParseMoney(s)
		require.ErrorContains(t, err, cause)
	}
	m := odrl.Money(7)
	require.ErrorContains(t, json.Unmarshal([]byte(`"5"`), &m), "not a string")
	require.ErrorContains(t, json.Unmarshal([]byte(`null`), &m), "null")
	require.EqualValues(t, 7, m)
}

func TestMoneyIsWrittenAsDollars(t *testing.T) {
	require.Equal(t, `[0,0.05,0.5,5,100,100.1]`, marshal(t, []odrl.Money{0, 5, 50, 500, 10000, 10010}))
	require.Equal(t, "5.00", odrl.Money(500).String())
	require.Equal(t, "-92233720368547758.08", odrl.Money(math.MinInt64).String())
	for _, m := range []odrl.Money{-1, odrl.MaxMoney + 1} {
		_, err := json.Marshal(m)
		require.ErrorContains(t, err, "not between 0 and")
	}
}

func FuzzParseMoney(f *testing.F) {
	for _, s := range []string{"4.50", "1e-2", "0.005", "00100.10e1", "4,50"} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		m, err := odrl.ParseMoney(s)
		if err != nil {
			return
		}
		exact, ok := new(big.Rat).SetString(s)
		require.True(t, ok)
		require.Zero(t, exact.Cmp(big.NewRat(int64(m), 100)))
		var again odrl.Money
		require.NoError(t, json.Unmarshal([]byte(marshal(t, m)), &again))
		require.Equal(t, m, again)
	})
}
