package envelope_test

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lake-go/lake/envelope"
)

// pipes is a listener in memory, so that a whole server fits in a synctest
// bubble. The bubble fails its test if any goroutine is left behind.
type pipes struct {
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func newPipes() *pipes { return &pipes{conns: make(chan net.Conn), closed: make(chan struct{})} }

func (p *pipes) Accept() (net.Conn, error) {
	select {
	case conn := <-p.conns:
		return conn, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

func (p *pipes) Close() error {
	p.once.Do(func() { close(p.closed) })
	return nil
}

func (p *pipes) Addr() net.Addr { return &net.UnixAddr{Name: "pipes"} }

// A running server answers a request once it has read it. On /hold it first
// waits for release or the end of its context, and on /stuck for release alone.
type running struct {
	*pipes
	release  chan struct{}
	handlers atomic.Int64
	stop     func() error
}

func serve(t *testing.T, s envelope.Server) *running {
	r := &running{pipes: newPipes(), release: make(chan struct{})}
	s.Handler = http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		r.handlers.Add(1)
		defer r.handlers.Add(-1)
		if request.Method == http.MethodPost {
			_, _ = io.Copy(io.Discard, request.Body)
		}
		switch request.URL.Path {
		case "/hijack":
			_, _, _ = http.NewResponseController(w).Hijack()
		case "/stuck":
			<-r.release
		case "/hold":
			select {
			case <-r.release:
			case <-request.Context().Done():
				<-time.After(100 * time.Millisecond) // to tidy up
			}
		}
	})
	ctx, cancel := context.WithCancel(t.Context())
	stopped := make(chan error)
	go func() { stopped <- s.Serve(ctx, r.pipes) }()
	r.stop = sync.OnceValue(func() error {
		cancel()
		return <-stopped
	})
	t.Cleanup(func() { require.NoError(t, r.stop()) })
	return r
}

// send opens a connection, writes to it, and lets the server catch up.
func (r *running) send(t *testing.T, text string) net.Conn {
	client, server := net.Pipe()
	t.Cleanup(func() { client.Close() })
	r.conns <- server
	go func() { _, _ = io.WriteString(client, text) }()
	synctest.Wait()
	return client
}

func whole(path string) string {
	return "POST " + path + " HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\n\r\n{}"
}

// status returns the next response's status, or 0 if the connection ends first.
func status(conn net.Conn) int {
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	return response.StatusCode
}

func isOpen(conn net.Conn) bool { return conn.SetDeadline(time.Time{}) == nil }

func TestSlowSendersCannotHoldAllConnections(t *testing.T) {
	for name, start := range map[string]string{
		"silent": "", "in the headers": "POST / HTTP/1.1\r\nHo", "in the body": strings.TrimSuffix(whole("/"), "}"), "idle": whole("/"),
	} {
		synctest.Test(t, func(t *testing.T) {
			r := serve(t, envelope.Server{MaxConnections: 4})
			working := []net.Conn{r.send(t, whole("/hold")), r.send(t, "GET /hold HTTP/1.1\r\nHost: a\r\n\r\n")}
			var slow []net.Conn
			for range 40 {
				slow = append(slow, r.send(t, start))
			}
			require.Equal(t, http.StatusOK, status(r.send(t, whole("/"))), name)
			for i, conn := range slow {
				require.Equal(t, i == 39, isOpen(conn), "%s %d: the oldest go first", name, i)
			}
			close(r.release)
			for _, conn := range working {
				require.Equal(t, http.StatusOK, status(conn), name)
			}
		})
	}
}

func TestWhenEveryConnectionIsWorkingANewOneIsTurnedAway(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := serve(t, envelope.Server{MaxConnections: 1})
		working := r.send(t, whole("/hold"))
		require.False(t, isOpen(r.send(t, whole("/"))))
		working.Close()
		<-time.After(time.Second)
		require.Equal(t, http.StatusOK, status(r.send(t, whole("/"))))
	})
}

func TestClosedAndHijackedConnectionsTakeNoRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := serve(t, envelope.Server{MaxConnections: 2})
		idle, socket := r.send(t, ""), r.send(t, whole("/hijack"))
		for range 3 {
			r.send(t, "").Close()
			synctest.Wait()
		}
		require.True(t, isOpen(idle))
		require.True(t, isOpen(socket))
	})
}

func TestASlowSenderIsCutOffInTheEnd(t *testing.T) {
	for start, limit := range map[string]time.Duration{
		"POST / HTTP/1.1\r\nHo": 10 * time.Second, strings.TrimSuffix(whole("/"), "}"): 30 * time.Second, whole("/"): time.Minute,
	} {
		synctest.Test(t, func(t *testing.T) {
			conn := serve(t, envelope.Server{}).send(t, start)
			go func() { _, _ = io.Copy(io.Discard, conn) }()
			<-time.After(limit - time.Second)
			require.True(t, isOpen(conn))
			<-time.After(2 * time.Second)
			require.False(t, isOpen(conn), limit)
		})
	}
}

func TestAClientThatNeverReadsIsCutOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn := serve(t, envelope.Server{}).send(t, whole("/"))
		<-time.After(2*time.Minute + time.Second)
		require.False(t, isOpen(conn))
	})
}

func TestHeadersAtTenTimesTheLimitAreRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn := serve(t, envelope.Server{}).send(t, "GET / HTTP/1.1\r\nHost: a\r\nX: "+strings.Repeat("x", 320<<10)+"\r\n\r\n")
		require.Equal(t, http.StatusRequestHeaderFieldsTooLarge, status(conn))
		<-time.After(time.Second)
	})
}

func TestShutdownFinishesRequestsAndLeavesNoGoroutine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := serve(t, envelope.Server{})
		working, silent, answered := r.send(t, whole("/hold")), r.send(t, ""), make(chan int, 1)
		go func() { answered <- status(working) }()
		time.AfterFunc(time.Second, func() { close(r.release) })
		start := time.Now()
		require.NoError(t, r.stop())
		require.Less(t, time.Since(start), 2*time.Second, "a silent connection is not waited for")
		require.Equal(t, http.StatusOK, <-answered)
		require.False(t, isOpen(silent))
		_, err := r.Accept()
		require.ErrorIs(t, err, net.ErrClosed)
	})
}

func TestAfterTheGracePeriodHandlersAreStoppedAndWaitedFor(t *testing.T) {
	for path, want := range map[string]time.Duration{"/hold": 3100 * time.Millisecond, "/stuck": 3500 * time.Millisecond} {
		synctest.Test(t, func(t *testing.T) {
			r := serve(t, envelope.Server{})
			defer close(r.release)
			conn, start := r.send(t, whole(path)), time.Now()
			require.NoError(t, r.stop())
			require.Equal(t, want, time.Since(start))
			require.Equal(t, path == "/hold", r.handlers.Load() == 0)
			require.False(t, isOpen(conn))
		})
	}
}

func TestServeReportsABadConfigOrListener(t *testing.T) {
	require.ErrorContains(t, envelope.Server{}.Serve(t.Context(), newPipes()), "needs a Handler")
	require.ErrorContains(t, envelope.Server{Handler: http.NotFoundHandler(), MaxConnections: -1}.Serve(t.Context(), newPipes()), "negative")
	closed := newPipes()
	closed.Close()
	s := envelope.Server{Handler: http.NotFoundHandler(), Logger: slog.New(slog.DiscardHandler)}
	require.ErrorIs(t, s.Serve(t.Context(), closed), net.ErrClosed)
}

func TestATLSClientThatStopsReadingGivesWayAtOnce(t *testing.T) {
	certified := httptest.NewTLSServer(nil)
	certified.Close()
	certified.TLS.SessionTicketsDisabled = true
	roots := x509.NewCertPool()
	roots.AddCert(certified.Certificate())
	synctest.Test(t, func(t *testing.T) {
		r := serve(t, envelope.Server{MaxConnections: 1})
		dial := func() *tls.Conn {
			client, server := net.Pipe()
			t.Cleanup(func() { client.Close() })
			r.conns <- tls.Server(server, certified.TLS)
			conn := tls.Client(client, &tls.Config{RootCAs: roots, ServerName: "example.com"})
			require.NoError(t, conn.Handshake())
			return conn
		}
		start, deaf, honest := time.Now(), dial(), dial()
		_, err := io.WriteString(honest, whole("/"))
		require.NoError(t, err)
		require.Equal(t, http.StatusOK, status(honest))
		require.False(t, isOpen(deaf))
		require.Zero(t, time.Since(start))
		honest.NetConn().Close()
	})
}
