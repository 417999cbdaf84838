package federation

import (
	"log/slog"

	"github.com/lake-go/lake/internal/text"
)

// cause is err for a log. It may quote a stranger.
func cause(err error) slog.Attr { return slog.String("cause", text.Plain(text.Cut(err.Error(), 500))) }
