package manual

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/vyre-runtime/vyre/internal/testenv"
)

var (
	link        = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
)

func TestEveryLinkLeadsSomewhereAndTheReadmeToEveryPage(t *testing.T) {
	all, anchors := pages(t), map[string]bool{}
	for _, p := range all {
		for _, h := range heading.FindAllStringSubmatch(p.prose, -1) {
			anchors[p.name+"#"+strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-")] = true
		}
		if p.name != "README.md" && !strings.Contains(all[0].prose, "]("+p.name+") |") {
			t.Errorf("the README's table has no row for %s", p.name)
		}
	}
	for _, p := range all {
		for _, l := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(p.prose, "code"), -1) {
			target := p.name
			if l[1] != "" {
				target = filepath.ToSlash(filepath.Join(filepath.Dir(p.name), l[1]))
			}
			if _, err := os.Stat(filepath.Join(testenv.Root(t), target)); err != nil || l[2] != "" && !anchors[target+"#"+l[2]] {
				t.Errorf("%s: the link %s leads nowhere", p.name, l[0][1:])
			}
		}
	}
}
