package guard

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/lake-go/lake/internal/text"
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
		// Plain HTTP is allowed to localhost, so that name must not leave the machine.
		if a = a.Unmap().WithZone(""); !c.allows(a) || host == "localhost" && !a.IsLoopback() {
			return nil, fmt.Errorf("%w: %s is not a public address", ErrRefused, text.Quote(host))
		}
	}
	err = &net.DNSError{Err: "no addresses", Name: host, IsNotFound: true}
	for i, a := range addrs {
		var conn net.Conn
		if conn, err = c.try(ctx, network, net.JoinHostPort(a.Unmap().String(), port), len(addrs)-i); err == nil {
			return conn, nil
		}
	}
	return nil, err
}

// try gives one address its share of the time that is left, so that a silent
// address does not hide those after it.
func (c Config) try(ctx context.Context, network, address string, left int) (net.Conn, error) {
	deadline, _ := ctx.Deadline()
	ctx, cancel := context.WithTimeout(ctx, time.Until(deadline)/time.Duration(min(left, 3)))
	defer cancel()
	return c.Dial(ctx, network, address)
}

func (c Config) allows(a netip.Addr) bool {
	switch {
	case slices.ContainsFunc(special, func(p netip.Prefix) bool { return p.Contains(a) }):
		return false
	case a.IsLoopback():
		return c.Sandbox || c.Private
	case a.IsPrivate() || carrierNAT.Contains(a):
		return c.Private
	}
	return a.IsGlobalUnicast() && (a.Is4() || globalIPv6.Contains(a))
}

var (
	carrierNAT = netip.MustParsePrefix("100.64.0.0/10")
	globalIPv6 = netip.MustParsePrefix("2000::/3")

	// special holds the ranges that are never dialled although they look global
	// or private: those that are reserved, that tunnel to an IPv4 address of the
	// sender's choice, or that are a cloud's services to its own machines.
	special = []netip.Prefix{
		netip.MustParsePrefix("0.0.0.0/8"),
		netip.MustParsePrefix("192.0.0.0/24"),
		netip.MustParsePrefix("198.18.0.0/15"),
		netip.MustParsePrefix("240.0.0.0/4"),
		netip.MustParsePrefix("2001::/23"),
		netip.MustParsePrefix("2002::/16"),
		netip.MustParsePrefix("100.100.100.200/32"),
		netip.MustParsePrefix("168.63.129.16/32"),
		netip.MustParsePrefix("fd00:ec2::/32"),
	}
)
