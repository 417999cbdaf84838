package solid

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/lake-go/lake/internal/text"
	"github.com/lake-go/lake/internal/turtle"
)

// parseSecure reads a URL that may be sent credentials.
func parseSecure(raw string) (*url.URL, error) {
	u, err := url.Parse(raw)
	if err != nil || u.User != nil {
		return nil, errors.New("the URL is malformed, or holds a user name") // and so perhaps a password
	}
	u.Host = strings.ToLower(u.Host)
	host := u.Hostname()
	address, _ := netip.ParseAddr(host)
	local := host == "localhost" || strings.HasSuffix(host, ".localhost") || address.IsLoopback()
	if host == "" || u.Scheme != "https" && (u.Scheme != "http" || !local) {
		return nil, fmt.Errorf("%s must be an https URL, unless it is on localhost", text.Quote(raw))
	}
	if u.Scheme == "https" {
		u.Host = strings.TrimSuffix(u.Host, ":443")
	}
	return u, nil
}

// parseFolder reads the URL of an issuer or a pod, with or without its last slash.
func parseFolder(raw string) (*url.URL, error) {
	raw = strings.TrimSuffix(strings.TrimSpace(raw), "/") + "/"
	u, err := parseSecure(raw)
	if err != nil {
		return nil, err
	}
	if strings.ContainsAny(raw, "?#") {
		return nil, errors.New("the URL must name a folder, with no query or fragment")
	}
	return u.JoinPath("/"), nil
}

// follow reads a URL that a server gave. A remote server cannot point at
// localhost's plain HTTP.
func follow(from *url.URL, reference string) (*url.URL, error) {
	to, err := from.Parse(reference)
	if err != nil || reference == "" {
		return nil, errors.New("the server gave no valid URL")
	}
	if from.Scheme == "https" && to.Scheme != "https" {
		return nil, fmt.Errorf("%s must be an https URL", text.Quote(reference))
	}
	return parseSecure(to.String())
}

func checkWebID(webID string) error {
	if _, err := parseSecure(webID); err != nil {
		return fmt.Errorf("WebID: %w", err)
	}
	if !turtle.ValidIRI(webID) {
		return fmt.Errorf("the WebID %s is not an IRI", text.Quote(webID))
	}
	return nil
}

var (
	linkValue = regexp.MustCompile(`<([^>]*)>((?:[^,"]|"(?:[^"\\]|\\.)*")*)`)
	linkParam = regexp.MustCompile(`;\s*([^\s;=]+)\s*=\s*("(?:[^"\\]|\\.)*"|[^\s;]*)`)
)

// links returns the targets of the Link headers with the given relation (RFC 8288).
func links(header http.Header, relation string) (targets []string) {
	for _, line := range header.Values("Link") {
		for _, link := range linkValue.FindAllStringSubmatch(line, -1) {
			for _, param := range linkParam.FindAllStringSubmatch(strings.ToLower(link[2]), -1) {
				if param[1] == "rel" && slices.Contains(strings.Fields(strings.Trim(param[2], `"`)), relation) {
					targets = append(targets, link[1])
				}
			}
		}
	}
	return targets
}
