package federation

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"

	"github.com/lake-go/lake/envelope"
)

// A stream hands the log to subscribers, as a chain that they all share. Each
// follows it at its own pace, so none can hold up the node or another.
type stream struct {
	head        atomic.Pointer[chunk]
	subscribers atomic.Int64
	wake        chan struct{} // this replica has added to the log

	mu      sync.Mutex
	running bool
	life    context.Context // of the subscriptions, until Run returns
	end     context.CancelFunc
}

// A chunk is the frames of one commit.
type chunk struct {
	commit int64
	frames [][]byte
	total  int           // frames up to here
	next   *chunk        // nil if events are missing
	ready  chan struct{} // closed once next is set
}

func newStream(commit int64) *stream {
	s := &stream{wake: make(chan struct{}, 1)}
	s.life, s.end = context.WithCancel(context.Background())
	s.head.Store(&chunk{commit: commit, ready: make(chan struct{})})
	return s
}

// start reports whether the caller is the only one to feed the stream.
func (s *stream) start() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.life.Err() != nil {
		s.life, s.end = context.WithCancel(context.Background())
	}
	alone := !s.running
	s.running = true
	return alone
}

// stop ends every subscription, even one that is stuck in a write.
func (s *stream) stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running = false
	s.end()
}

func (s *stream) lifetime() context.Context {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.life
}

// add puts a new chunk at the head. Unless linked, it ends every subscription.
func (s *stream) add(commit int64, frames [][]byte, linked bool) {
	next := &chunk{commit: commit, frames: frames, total: s.head.Load().total + len(frames), ready: make(chan struct{})}
	last := s.head.Swap(next)
	if linked {
		last.next = next
	}
	close(last.ready)
}

// tail moves the log into the stream until ctx ends. It reads this replica's
// events from the store like any other's, so all replicas stream the same.
func (n *Node) tail(ctx context.Context) {
	for failing := false; ctx.Err() == nil; sleep(ctx, 250*time.Millisecond, n.stream.wake) {
		err := n.view(ctx, func(t *txn) {
			last := n.stream.head.Load().commit
			if t.err != nil || t.state.Commits == last {
				return
			}
			// With nobody listening there is nothing to read. A subscriber is
			// counted before its snapshot, which is then no older than this view.
			if n.stream.subscribers.Load() == 0 {
				n.stream.add(t.state.Commits, nil, true)
				return
			}
			for name, data := range t.scan(logPrefix, ordinal(last)) {
				last, _ = strconv.ParseInt(name, 16, 64)
				n.stream.add(last, lines(data), true)
			}
			if t.err == nil && last != t.state.Commits { // the log has expired, or the store was restored
				n.stream.add(t.state.Commits, nil, false)
			}
		})
		if err != nil && !failing && ctx.Err() == nil {
			n.config.Logger.Warn("cannot read the event log", cause(err))
		}
		failing = err != nil
	}
}

func (n *Node) serveStream(w http.ResponseWriter, r *http.Request) error {
	defer n.stream.subscribers.Add(-1)
	if n.stream.subscribers.Add(1) > int64(n.config.MaxSubscribers) {
		return &envelope.Busy{Why: fmt.Sprintf("over the limit of %d subscribers", n.config.MaxSubscribers)}
	}
	life := n.stream.lifetime()
	if life.Err() != nil {
		return &envelope.Busy{Why: "the node has stopped"}
	}
	at := n.stream.head.Load()
	s, err := n.snapshot(r)
	if err != nil {
		return err
	}
	// The stream is public and takes no cookies, so any page may read it.
	conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{InsecureSkipVerify: true})
	if err != nil {
		return nil //nolint:nilerr // Accept has answered
	}
	defer func() { _ = conn.CloseNow() }()
	ctx, cancel := context.WithCancel(conn.CloseRead(r.Context()))
	defer cancel()
	defer context.AfterFunc(life, cancel)()
	if err = s.send(ctx, conn); err == nil {
		err = n.feed(ctx, conn, at, s.commit)
	}
	if life.Err() == nil && !errors.Is(err, context.Canceled) && n.alarms.Allow() {
		n.config.Logger.Info("dropped a subscriber", cause(err))
	}
	return nil
}

// writeTimeout is how long a subscriber has to take one commit's frames.
const writeTimeout = 10 * time.Second

// feed sends the chunks that follow at, skipping those up to commit sent.
func (n *Node) feed(ctx context.Context, conn *websocket.Conn, at *chunk, sent int64) error {
	for {
		select {
		case <-at.ready:
		case <-ctx.Done():
			return ctx.Err()
		}
		switch at = at.next; {
		case at != nil && at.commit <= sent:
			continue
		case at == nil || at.commit != sent+1:
			return errors.New("events have expired from the log")
		case n.stream.head.Load().total-at.total > n.config.MaxBacklog:
			return fmt.Errorf("it is over the limit of %d events behind", n.config.MaxBacklog)
		}
		if err := writeFrames(ctx, conn, at.frames); err != nil {
			return err
		}
		sent++
	}
}

func writeFrames(ctx context.Context, conn *websocket.Conn, frames [][]byte) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	for _, frame := range frames {
		if err := conn.Write(ctx, websocket.MessageText, frame); err != nil {
			return err
		}
	}
	return nil
}
