package turtle

import "strings"

// resolve is RFC 3986 §5.2. Package net/url would normalise, and RDF compares
// IRIs character by character.
func resolve(base, ref string) string {
	if base == "" {
		return ref
	}
	b, r := splitIRI(base), splitIRI(ref)
	switch {
	case r.scheme != "":
		return ref
	case r.authority != "":
		b.authority, b.path, b.query = r.authority, removeDots(r.path), r.query
	case strings.HasPrefix(r.path, "/"):
		b.path, b.query = removeDots(r.path), r.query
	case r.path != "":
		if b.path == "" && b.authority != "" {
			b.path = "/"
		}
		b.path, b.query = removeDots(b.path[:strings.LastIndexByte(b.path, '/')+1]+r.path), r.query
	case r.query != "":
		b.query = r.query
	}
	return b.scheme + b.authority + b.path + b.query + r.fragment
}

// iriParts keep their delimiters, so an absent part differs from an empty one.
type iriParts struct{ scheme, authority, path, query, fragment string }

func splitIRI(s string) (p iriParts) {
	if i := strings.IndexByte(s, '#'); i >= 0 {
		s, p.fragment = s[:i], s[i:]
	}
	if i := strings.IndexByte(s, '?'); i >= 0 {
		s, p.query = s[:i], s[i:]
	}
	if i := strings.IndexAny(s, ":/"); i > 0 && s[i] == ':' {
		p.scheme, s = s[:i+1], s[i+1:]
	}
	if rest, ok := strings.CutPrefix(s, "//"); ok {
		host, _, _ := strings.Cut(rest, "/")
		p.authority, s = s[:2+len(host)], s[2+len(host):]
	}
	p.path = s
	return p
}

func removeDots(path string) string {
	rest, rooted := strings.CutPrefix(path, "/")
	var kept []string
	for more := true; more; {
		var segment string
		segment, rest, more = strings.Cut(rest, "/")
		if segment == ".." {
			kept = kept[:max(0, len(kept)-1)]
		}
		if segment != "." && segment != ".." {
			kept = append(kept, segment)
		} else if !more {
			kept = append(kept, "") // "a/.." names a folder
		}
	}
	if rooted {
		return "/" + strings.Join(kept, "/")
	}
	return strings.Join(kept, "/")
}
