package envelope

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"sync"
	"time"
)

// connections keeps a server's open connections within its limit.
type connections struct {
	limit int
	idle  chan struct{} // signalled when the last running handler returns

	mu      sync.Mutex
	all     map[net.Conn]*connection
	turn    uint64 // orders events, which a coarse clock would not
	running int
}

type connection struct {
	working int    // requests that have wholly arrived and are being answered
	since   uint64 // the turn at which it began to wait for its client
	used    bool
}

type connectionKey struct{}

func (cs *connections) add(ctx context.Context, conn net.Conn) context.Context {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.turn++
	added := &connection{since: cs.turn}
	cs.all[conn] = added
	if len(cs.all) > cs.limit {
		oldest, since := conn, added.since
		for other, c := range cs.all {
			if c.working == 0 && c.since < since {
				oldest, since = other, c.since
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
			cs.turn++
			c.working, counted, c.since, c.used = c.working-counted+n, n, cs.turn, true
		}
		cs.run(1)
		defer cs.run(-1)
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

// run counts handlers in and out, and returns how many are running.
func (cs *connections) run(n int) int {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if cs.running += n; cs.running == 0 {
		select {
		case cs.idle <- struct{}{}:
		default:
		}
	}
	return cs.running
}

// wait returns when no handler is running, or after patience.
func (cs *connections) wait(patience time.Duration) {
	for deadline := time.After(patience); cs.run(0) > 0; {
		select {
		case <-cs.idle:
		case <-deadline:
			return
		}
	}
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
