package card

import (
	"fmt"
	"net/url"
	"strings"

	"golang.org/x/net/idna"
	"golang.org/x/net/publicsuffix"

	"github.com/lake-go/lake/internal/text"
)

// A Domain is a whole host name, in lower-case ASCII without a final dot.
type Domain string

var hostNames = idna.New(idna.MapForLookup(), idna.BidiRule(), idna.VerifyDNSLength(true))

// ParseDomain normalises a host name. It refuses URLs, ports and IP addresses.
func ParseDomain(s string) (Domain, error) {
	name, err := "", error(nil)
	if len(s) <= 1024 {
		name, err = hostNames.ToASCII(strings.TrimSuffix(s, "."))
	}
	if err != nil || isNumber(name[strings.LastIndex(name, ".")+1:]) {
		return "", fmt.Errorf("%s is not a domain name, such as pods.example", text.Quote(s))
	}
	return Domain(name), nil
}

// isNumber reports whether a last label is empty, or would make some resolvers
// read the name as an IPv4 address.
func isNumber(label string) bool {
	if digits, ok := strings.CutPrefix(label, "0x"); ok {
		return strings.Trim(digits, "0123456789abcdef") == ""
	}
	return strings.Trim(label, "0123456789") == ""
}

// Registrable returns the part of d that someone registered: example.org for
// a.b.example.org. Subdomains cost nothing, so quotas are counted by this.
func (d Domain) Registrable() Domain {
	if name, err := publicsuffix.EffectiveTLDPlusOne(string(d)); err == nil {
		return Domain(name)
	}
	return d
}

// Holds reports whether rawURL is an HTTPS URL on d or on a subdomain of it.
func (d Domain) Holds(rawURL string) bool {
	u, err := url.Parse(rawURL)
	if err != nil || u.Scheme != "https" || u.User != nil {
		return false
	}
	host, err := ParseDomain(u.Hostname())
	return err == nil && (host == d || strings.HasSuffix(string(host), "."+string(d)))
}
