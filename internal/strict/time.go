package strict

import "time"

// Time is an instant as the Lake writes it: UTC, to the millisecond. It reads
// any RFC 3339 time.
type Time struct{ time.Time }

func (t Time) String() string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }

// MarshalJSON writes the time as a string.
func (t Time) MarshalJSON() ([]byte, error) { return []byte(`"` + t.String() + `"`), nil }
