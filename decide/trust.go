package decide

import (
	"net/url"
	"regexp"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/lake-go/lake/card"
	"github.com/lake-go/lake/internal/text"
	"github.com/lake-go/lake/odrl"
	"github.com/lake-go/lake/trust"
)

func (r *Rules) readTrust(v value, sandbox bool) {
	parties := func(into *trust.List) func(value) {
		return func(v value) { *into = list(v, value.party) }
	}
	v.mapping(keys{
		"issuers":      parties(&r.trust.Issuers),
		"devices":      parties(&r.trust.Devices),
		"auditors":     parties(&r.trust.Auditors),
		"ethics":       parties(&r.trust.Ethics),
		"payments":     parties(&r.trust.Payments),
		"suggested_by": func(v value) { r.suggestedBy = list(v, value.thumbprint) },
		"delegators": func(v value) {
			listed := make(map[string]bool)
			r.trust.Delegators = list(v, func(v value) trust.Delegator {
				d := v.delegator(sandbox)
				if listed[d.AID] {
					v.fail("the aid %s is listed twice", d.AID)
				}
				listed[d.AID] = true
				return d
			})
		},
	})
}

func (v value) thumbprint() card.Thumbprint { return parsed(v, v.text(), card.ParseThumbprint) }

// party reads a domain, or {domain, keys}.
func (v value) party() (p trust.Party) {
	if v.node.Kind != yaml.MappingNode {
		return trust.Party{Domain: v.domain()}
	}
	v.mapping(keys{
		"domain": func(v value) { p.Domain = v.domain() },
		"keys": func(v value) {
			if p.Keys = list(v, value.thumbprint); len(p.Keys) == 0 {
				v.fail("the list is empty: to trust every key of the domain, leave keys out")
			}
		},
	})
	if p.Domain == "" {
		v.fail("each entry needs a domain")
	}
	return p
}

var keriIdentifier = regexp.MustCompile(`^[A-Za-z0-9_-]{44}$`)

func (v value) delegator(sandbox bool) trust.Delegator {
	d := trust.Delegator{MaxAge: time.Hour}
	v.mapping(keys{
		"aid": func(v value) {
			if d.AID = v.text(); !keriIdentifier.MatchString(d.AID) {
				v.fail("%s is not a KERI identifier of 44 characters", text.Quote(d.AID))
			}
		},
		"source": func(v value) {
			d.Source = v.text()
			u, err := url.Parse(d.Source)
			if err != nil || u.Hostname() == "" || u.Scheme != "https" && (!sandbox || u.Scheme != "http") {
				v.fail("%s is not an https URL", text.Quote(d.Source))
			}
		},
		"max_age": func(v value) { d.MaxAge = v.age() },
	})
	if d.AID == "" || d.Source == "" {
		v.fail("each entry needs an aid and a source")
	}
	return d
}

// age reads a duration in Go's spelling or, like a retention, in ISO 8601's.
func (v value) age() time.Duration {
	age, err := time.ParseDuration(v.word())
	if iso, isoErr := odrl.ParseRetention(strings.ToUpper(v.text())); isoErr == nil {
		february := time.Date(2001, 2, 1, 0, 0, 0, 0, time.UTC) // a month counts at its shortest
		age, err = iso.End(february).Sub(february), nil
	}
	if err != nil || age <= 0 {
		v.fail("%s is not a length of time like 30m, 2h or P1D", text.Quote(v.node.Value))
	}
	return age
}
