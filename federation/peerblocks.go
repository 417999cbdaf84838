package federation

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"
)

// syncBlocks makes our copy of the peer's blocklist match its signed one.
func (p *peer) syncBlocks(ctx context.Context) error {
	n, life := p.node, p.node.config.QuarantineLife
	s, err := p.client.Signals(ctx)
	if err != nil {
		return err
	}
	now := n.config.Verifier.Now()
	if s == p.applied && now.Sub(p.renewed) < min(life/4, time.Hour) {
		return nil
	}
	if err := n.update(ctx, func(t *txn) error { return p.accept(t, s.edition) }); err != nil {
		return p.client.wrap(err)
	}
	// No block outlasts our own, so a dead peer's fade away.
	wanted, latest := map[string]origin{}, now.Add(life).Unix()
	for key, o := range s.origins {
		if len(o.Path) == 0 || o.Path[len(o.Path)-1] != s.edition.Key {
			o.Path = o.Path.then(s.edition.Key)
		}
		if o.Until = min(cmp.Or(o.Until, latest), latest); o.Path.usable(n.key) && o.Until > now.Unix() {
			wanted[key] = o
		}
	}
	if err := n.copyBlocks(ctx, p.source, s.edition, wanted); err != nil {
		return err
	}
	p.applied, p.renewed = s, now
	return nil
}

// accept holds the peer to the key and edition in the store, which outlast a
// restart. Only the operator's pin changes the key.
func (p *peer) accept(t *txn, e edition) (err error) {
	p.remember(t, func(s *peerState) {
		switch last := s.Edition; {
		case last.Key != "" && last.Key != e.Key && p.client.config.Key == "":
			err = fmt.Errorf("its key has changed from %s to %s: pin the new one to go on following its blocks", last.Key, e.Key)
		case last.Key == e.Key && e.before(last):
			err = errStale
		default:
			s.Edition = e
		}
	})
	return err
}

// copyBlocks replaces a peer's blocks by those wanted, unless another replica
// has gone on to a later edition.
func (n *Node) copyBlocks(ctx context.Context, source string, e edition, wanted map[string]origin) error {
	prefix, slack := blockPrefix+source+"/", int64(n.config.QuarantineLife.Seconds()/2)
	var changed []string
	if err := n.view(ctx, func(t *txn) {
		held := map[string]bool{}
		for key, b := range records[block](t, prefix) {
			held[key] = true
			if o, ok := wanted[key]; !ok || !slices.Equal(o.Path, b.Path) || o.Until < b.Until || o.Until > b.Until+slack || b.Until < min(o.Until, t.now.Unix()+slack) {
				changed = append(changed, key)
			}
		}
		for key := range wanted {
			if !held[key] {
				changed = append(changed, key)
			}
		}
	}); err != nil {
		return err
	}
	return n.updateEach(ctx, changed, func(t *txn, key string) {
		var s peerState
		if t.get(peerPrefix+source, &s); s.Edition.Serial > e.Serial {
			return
		}
		o, ok := wanted[key]
		if !ok {
			t.delete(prefix + key)
			t.advance(&t.state.Signals)
			return
		}
		var b block
		t.get(prefix+key, &b) // it may have been lifted
		b.origin = o
		t.putBlock(source, key, b)
	})
}

// forgetPeers drops the cards and blocks of peers that are no longer followed.
func (n *Node) forgetPeers(ctx context.Context, followed map[string]bool) error {
	former := map[string]edition{}
	if err := n.view(ctx, func(t *txn) {
		for source, s := range records[peerState](t, peerPrefix) {
			if !followed[source] {
				former[source] = s.Edition
			}
		}
	}); err != nil {
		return err
	}
	for source, e := range former {
		if err := n.withdraw(ctx, source, nil); err != nil {
			return err
		}
		if err := n.copyBlocks(ctx, source, e, nil); err != nil {
			return err
		}
		if err := n.updateEach(ctx, []string{peerPrefix + source}, (*txn).delete); err != nil {
			return err
		}
	}
	return nil
}
