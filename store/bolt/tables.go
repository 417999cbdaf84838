package bolt

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"

	"go.etcd.io/bbolt"

	"github.com/lake-go/lake/store"
)

// Layout 1 has four buckets. A file key is partition, NUL, key.
//
//	lake    "layout" → "1"
//	keys    file key → record
//	large   file key → a bucket that holds one value, under "v"
//	expiry  expiry, file key → nothing
//
// A large value has a bucket, and so pages, of its own. Otherwise every write
// to a neighbouring key would copy it.
const (
	layout = 1

	lakeBucket   = "lake"
	keysBucket   = "keys"
	largeBucket  = "large"
	expiryBucket = "expiry"
	layoutKey    = "layout"
	largeKey     = "v"

	maxInline = 4200
	maxValue  = 1 << 30
)

func fileKey(partition, key string) []byte {
	k := make([]byte, 0, len(partition)+1+len(key))
	return append(append(append(k, partition...), 0), key...)
}

// A record is big-endian:
//
//	0   CRC-32 of the file key and the next 13 bytes
//	4   CRC-32 of the value
//	8   expiry in Unix nanoseconds, or 0 for never
//	16  1 if the value is in the large bucket, else 0 and the value
type record []byte

const recordHeader = 17

func (r record) expiry() int64 { return int64(binary.BigEndian.Uint64(r[8:])) }
func (r record) large() bool   { return r[16] == 1 }

func (r record) live(now int64) bool { return r.expiry() == 0 || now < r.expiry() }

func (r record) headerSum(key []byte) uint32 {
	return crc32.Update(crc32.ChecksumIEEE(key), crc32.IEEETable, r[4:recordHeader])
}

// check verifies the key and the header, which a search depends on.
func (r record) check(key []byte) error {
	if len(r) < recordHeader || len(key) > bbolt.MaxKeySize || binary.BigEndian.Uint32(r) != r.headerSum(key) {
		return fmt.Errorf("%w: a key fails its checksum", store.ErrDamaged)
	}
	return nil
}

func expiryKey(expiry int64, key []byte) []byte {
	return append(binary.BigEndian.AppendUint64(make([]byte, 0, 8+len(key)), uint64(expiry)), key...)
}

// tables are the buckets of a writing transaction. Use them inside guard.
type tables struct{ keys, large, expiry *bbolt.Bucket }

func newTables(tx *bbolt.Tx) tables {
	t := tables{tx.Bucket([]byte(keysBucket)), tx.Bucket([]byte(largeBucket)), tx.Bucket([]byte(expiryBucket))}
	t.keys.FillPercent = 0.9
	t.expiry.FillPercent = 1 // it grows at its end
	return t
}

// set stores a value, or removes the key if the value is nil.
func (t tables) set(key, value []byte, expiry int64) error {
	if old := record(t.keys.Get(key)); old != nil {
		if err := t.release(key, old); err != nil {
			return err
		}
	}
	if value == nil {
		return t.keys.Delete(key)
	}
	if expiry != 0 {
		if err := t.expiry.Put(expiryKey(expiry, key), nil); err != nil {
			return err
		}
	}
	r := make(record, recordHeader)
	binary.BigEndian.PutUint32(r[4:], crc32.ChecksumIEEE(value))
	binary.BigEndian.PutUint64(r[8:], uint64(expiry))
	if len(value) <= maxInline {
		r = append(r, value...)
	} else {
		r[16] = 1
		own, err := t.large.CreateBucket(key)
		if err != nil {
			return err
		}
		if err := own.Put([]byte(largeKey), value); err != nil {
			return err
		}
	}
	binary.BigEndian.PutUint32(r, r.headerSum(key))
	return t.keys.Put(key, r)
}

// release removes what a record has in the other buckets.
func (t tables) release(key []byte, old record) error {
	if err := old.check(key); err != nil {
		return err
	}
	if old.large() {
		if err := t.large.DeleteBucket(key); err != nil {
			return fmt.Errorf("%w: a large value is missing: %w", store.ErrDamaged, err)
		}
	}
	if old.expiry() == 0 {
		return nil
	}
	return t.expiry.Delete(expiryKey(old.expiry(), key))
}

// sweep removes up to limit expired keys, and returns how many.
func (t tables) sweep(now int64, limit int) (int, error) {
	var due [][]byte
	c := t.expiry.Cursor()
	for k, _ := c.First(); k != nil && len(due) < limit && int64(binary.BigEndian.Uint64(k)) <= now; k, _ = c.Next() {
		due = append(due, bytes.Clone(k))
	}
	for _, k := range due {
		// The index has no checksum, so the record has the last word.
		key := k[8:]
		if r := record(t.keys.Get(key)); r.check(key) == nil && !r.live(now) {
			if err := t.set(key, nil, 0); err != nil {
				return 0, err
			}
		}
		if err := t.expiry.Delete(k); err != nil {
			return 0, err
		}
	}
	return len(due), nil
}
