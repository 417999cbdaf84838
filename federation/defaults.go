package federation

import (
	"cmp"
	"log/slog"
	"time"
)

func orDefault[N int | time.Duration](n, fallback N) N { return cmp.Or(max(n, 0), fallback) }

func orDiscard(l *slog.Logger) *slog.Logger {
	if l == nil {
		return slog.New(slog.DiscardHandler)
	}
	return l
}
