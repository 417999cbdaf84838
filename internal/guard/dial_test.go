package guard

import (
	"context"
	"net"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestEachKindOfAddressIsAllowedOnlyWhereItShouldBe(t *testing.T) {
	for addresses, want := range map[string][3]bool{ // in production, in a sandbox, with Private
		"203.0.113.1 2001:db8::1":                           {true, true, true},
		"127.0.0.1 127.9.9.9 ::1":                           {false, true, true},
		"10.0.0.7 172.16.0.7 192.168.0.7 100.64.0.7 fd12::": {false, false, true},
		"0.0.0.0 0.1.2.3 :: 169.254.0.7 fe80::7 fec0::7 224.0.0.7 ff02::7 255.255.255.255 240.0.0.7 198.18.0.7 192.0.0.7": {},
		"64:ff9b::a00:7 2002:a00:7:: 2001::7 ::a00:7": {},
	} {
		for address := range strings.FieldsSeq(addresses) {
			a := netip.MustParseAddr(address)
			require.Equal(t, want, [3]bool{Config{}.allows(a), Config{Sandbox: true}.allows(a), Config{Private: true}.allows(a)}, address)
		}
	}
}

// fake returns a Config that resolves every name to addresses, and whose
// dialler hangs on all but the one that answers.
func fake(dialled *[]string, answers string, addresses ...string) Config {
	return Config{
		Timeout: 6 * time.Second,
		Lookup: func(context.Context, string, string) (all []netip.Addr, _ error) {
			for _, a := range addresses {
				all = append(all, netip.MustParseAddr(a))
			}
			return all, nil
		},
		Dial: func(ctx context.Context, _, address string) (net.Conn, error) {
			if *dialled = append(*dialled, address); address != answers {
				<-ctx.Done()
				return nil, ctx.Err()
			}
			conn, _ := net.Pipe()
			return conn, ctx.Err()
		},
	}
}

func TestASilentAddressDoesNotHideTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var dialled []string
		_, err := fake(&dialled, "203.0.113.1:443", "2001:db8::1", "::ffff:203.0.113.1").dial(t.Context(), "tcp", "a.example:443")
		require.NoError(t, err)
		require.Equal(t, []string{"[2001:db8::1]:443", "203.0.113.1:443"}, dialled)

		_, err = fake(&dialled, "", "203.0.113.1").dial(t.Context(), "tcp", "a.example:443")
		require.ErrorIs(t, err, context.DeadlineExceeded)
	})
}

func TestARefusedAddressNeverReachesTheDialler(t *testing.T) {
	var dialled []string
	c := fake(&dialled, "", "203.0.113.1")
	c.Sandbox = true
	for _, address := range []string{"10.0.0.7:443", "[::ffff:10.0.0.7]:443", "[2002:a00:7::%x]:443", "localhost:80"} {
		_, err := c.dial(t.Context(), "tcp", address)
		require.ErrorIs(t, err, ErrRefused, address)
	}
	_, err := c.dial(t.Context(), "tcp", "a.example")
	require.ErrorContains(t, err, "missing port")
	_, err = fake(&dialled, "").dial(t.Context(), "tcp", "a.example:443")
	require.ErrorContains(t, err, "no addresses")
	require.Empty(t, dialled)
}
