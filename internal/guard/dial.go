package guard

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
)

// dial resolves the name once and dials the very addresses that it checked,
// so a second DNS answer cannot steer the connection.
func (c Config) dial(ctx context.Context, network, address string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	var addrs []netip.Addr
	if literal, err := netip.ParseAddr(host); err == nil {
		addrs = append(addrs, literal)
	} else if addrs, err = c.Lookup(ctx, "ip", host); err != nil {
		return nil, err
	}
	for _, a := range addrs {
		if !c.allows(a.Unmap().WithZone("")) {
			return nil, fmt.Errorf("%w: %s is not a public address", ErrRefused, host)
		}
	}
	err = &net.DNSError{Err: "no addresses", Name: host, IsNotFound: true}
	for _, a := range addrs {
		var conn net.Conn
		if conn, err = c.Dial(ctx, network, net.JoinHostPort(a.Unmap().String(), port)); err == nil {
			return conn, nil
		}
	}
	return nil, err
}

func (c Config) allows(a netip.Addr) bool {
	switch {
	case a.IsLoopback():
		return c.Sandbox || c.Private
	case a.IsPrivate() || carrierNAT.Contains(a):
		return c.Private
	case !a.IsGlobalUnicast() || a.Is6() && !globalIPv6.Contains(a):
		return false
	}
	return !slices.ContainsFunc(special, func(p netip.Prefix) bool { return p.Contains(a) })
}

var (
	carrierNAT = netip.MustParsePrefix("100.64.0.0/10")
	globalIPv6 = netip.MustParsePrefix("2000::/3")

	// special holds the ranges that look global but are reserved, or that
	// tunnel to an IPv4 address of the sender's choice.
	special = []netip.Prefix{
		netip.MustParsePrefix("0.0.0.0/8"),
		netip.MustParsePrefix("192.0.0.0/24"),
		netip.MustParsePrefix("198.18.0.0/15"),
		netip.MustParsePrefix("240.0.0.0/4"),
		netip.MustParsePrefix("2001::/23"),
		netip.MustParsePrefix("2002::/16"),
	}
)
