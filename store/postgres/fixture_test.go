package postgres_test

import (
	"flag"
	"os"
	"os/exec"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lake-go/lake/internal/storetest"
)

var update = flag.Bool("update", false, "write the fixture of the current layout")

func (p place) fixture(t *testing.T) {
	const path = "testdata/layout-1.sql"
	if *update {
		url := p.server.NewDatabase(t)
		storetest.WriteSample(t, open(t, url))
		dump, err := exec.Command(p.server.Dump, "--no-owner", url).Output()
		require.NoError(t, err)
		// Older versions of psql do not know these two commands.
		dump = regexp.MustCompile(`(?m)^\\(un)?restrict .*\n`).ReplaceAll(dump, nil)
		require.NoError(t, os.WriteFile(path, dump, 0o644))
	}
	url := p.server.NewDatabase(t)
	out, err := exec.Command(p.server.Psql, "-X", "-v", "ON_ERROR_STOP=1", "-f", path, url).CombinedOutput()
	require.NoError(t, err, "%s", out)
	storetest.CheckSample(t, open(t, url))
}
