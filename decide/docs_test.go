package decide_test

import (
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheRulesInTheDocsParse(t *testing.T) {
	for _, page := range []string{"../docs/rules.md", "../docs/privacy.md"} {
		markdown, err := os.ReadFile(page)
		require.NoError(t, err)
		blocks := regexp.MustCompile("(?s)```yaml(.*?)```").FindAllSubmatch(markdown, -1)
		require.NotEmpty(t, blocks, page)
		for _, block := range blocks {
			require.Equal(t, "stan", rules(t, string(block[1])).Owner())
		}
	}
}
