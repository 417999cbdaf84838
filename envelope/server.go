package envelope

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"sync"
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
func (s Server) Serve(ctx context.Context, listener net.Listener) error {
	// Requests outlive ctx by the grace period.
	requests, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	open := &connections{limit: cmp.Or(s.MaxConnections, 512), all: map[net.Conn]*connection{}}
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
	<-stopped
	return nil
}

type connections struct {
	limit int
	mu    sync.Mutex
	all   map[net.Conn]*connection
}

type connection struct {
	working int       // requests that have wholly arrived and are being answered
	since   time.Time // when it began to wait for its client
	used    bool
}

type connectionKey struct{}

func (cs *connections) add(ctx context.Context, conn net.Conn) context.Context {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	added := &connection{since: time.Now()}
	cs.all[conn] = added
	if len(cs.all) > cs.limit {
		oldest := conn
		for other, c := range cs.all {
			if c.working == 0 && c.since.Before(cs.all[oldest].since) {
				oldest = other
			}
		}
		cs.drop(oldest)
	}
	return context.WithValue(ctx, connectionKey{}, added)
}

func (cs *connections) drop(conn net.Conn) {
	delete(cs.all, conn)
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn() // a TLS goodbye could block
	}
	conn.Close()
}

func (cs *connections) changed(conn net.Conn, state http.ConnState) {
	if state == http.StateClosed || state == http.StateHijacked {
		cs.mu.Lock()
		defer cs.mu.Unlock()
		delete(cs.all, conn)
	}
}

// closeSilent closes connections that never sent a whole request, which
// Shutdown would wait for.
func (cs *connections) closeSilent() {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for conn, c := range cs.all {
		if !c.used {
			cs.drop(conn)
		}
	}
}

func (cs *connections) watch(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c, counted := r.Context().Value(connectionKey{}).(*connection), 0
		count := func(n int) {
			cs.mu.Lock()
			defer cs.mu.Unlock()
			c.working, counted, c.since, c.used = c.working-counted+n, n, time.Now(), true
		}
		defer count(0)
		if r.ContentLength == 0 {
			count(1)
		} else {
			r = r.WithContext(r.Context()) // a copy, to change
			r.Body = watchedBody{r.Body, func() { count(1) }}
		}
		next.ServeHTTP(w, r)
	})
}

type watchedBody struct {
	io.ReadCloser
	arrived func()
}

func (b watchedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err == io.EOF {
		b.arrived()
	}
	return n, err
}
