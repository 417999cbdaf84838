package laketest

import (
	"testing"

	"github.com/lake-go/lake/internal/storetest"
	"github.com/lake-go/lake/store"
)

// TestDB checks that a back end keeps the contract of [store.DB]: order,
// expiry, rollback, and serialisability under racing writers. Each subtest
// calls open, which returns an empty DB and registers its own clean-up.
//
// It cannot see whether a write survives a power cut.
func TestDB(t *testing.T, open func(*testing.T) store.DB) {
	t.Helper()
	storetest.DB(t, open)
}

// TestPodStore checks that a back end keeps the contract of [store.PodStore],
// racing writers for one create and one replace. Each subtest calls open, which
// returns an empty pod that allows every call, and registers its own clean-up.
func TestPodStore(t *testing.T, open func(*testing.T) store.PodStore) {
	t.Helper()
	storetest.PodStore(t, open)
}
