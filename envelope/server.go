package envelope

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"time"
)

// A Server is an HTTP server fit to face strangers: it has timeouts, slow
// senders cannot hold all its connections, and it stops gracefully.
type Server struct {
	Handler http.Handler
	Logger  *slog.Logger // by default nothing is logged

	// MaxConnections is how many may be open (default 512), WebSockets aside.
	// At the limit, a new one displaces the one that has waited longest for its
	// client to finish a request.
	MaxConnections int

	Grace time.Duration // for requests to finish at shutdown; default 3 s
}

// Serve serves until ctx ends, closes the listener, and then returns nil. For
// HTTPS, pass a listener from [crypto/tls.NewListener].
//
// When the grace period ends, so do the contexts of any handlers still running,
// and Serve waits up to half a second more for them to return.
func (s Server) Serve(ctx context.Context, listener net.Listener) error {
	if s.Handler == nil || s.MaxConnections < 0 {
		listener.Close()
		return errors.New("a server needs a Handler, and MaxConnections cannot be negative")
	}
	// Requests outlive ctx by the grace period.
	requests, cancel := context.WithCancel(context.WithoutCancel(ctx))
	open := &connections{limit: cmp.Or(s.MaxConnections, 512), all: map[net.Conn]*connection{}, idle: make(chan struct{}, 1)}
	defer open.wait(500 * time.Millisecond)
	defer cancel()
	logs := slog.DiscardHandler
	if s.Logger != nil {
		logs = s.Logger.Handler()
	}
	server := &http.Server{
		Handler:           open.watch(s.Handler),
		BaseContext:       func(net.Listener) context.Context { return requests },
		ConnContext:       open.add,
		ConnState:         open.changed,
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       30 * time.Second,
		WriteTimeout:      2 * time.Minute,
		IdleTimeout:       time.Minute,
		MaxHeaderBytes:    32 << 10,
		ErrorLog:          slog.NewLogLogger(logs, slog.LevelWarn),
	}
	stopped := make(chan error, 1)
	go func() { stopped <- server.Serve(listener) }()
	select {
	case err := <-stopped:
		return errors.Join(err, server.Close())
	case <-ctx.Done():
	}
	grace, stop := context.WithTimeout(requests, cmp.Or(s.Grace, 3*time.Second))
	defer stop()
	server.RegisterOnShutdown(open.closeSilent)
	if server.Shutdown(grace) != nil {
		server.Close()
	}
	if err := <-stopped; !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
