package ptxstore

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"
)

// A process does not know how much the others have written, and listing the root on every write would take
// quadratic time. So each process prunes after it has written 1/64 of the disk bound, and leaves 1/8 of the
// bound free. That is room for eight writers between their prunes.
const (
	pruneEvery = 64
	headroom   = 8
	// staleAfter is far longer than any live writer holds a temporary file.
	staleAfter = 10 * time.Minute
)

var (
	ownFolder = regexp.MustCompile(`^[0-9a-f]{2}$`)
	ownFile   = regexp.MustCompile(`^[0-9a-f]{64}\.ptx(\.damaged|\.\d+\.\d+\.tmp)?$`)
)

// Prune removes stale temporary files, and the least recently used entries
// until the disk tier has room. [Store.Put] does this on a store's first write
// and then as often as needed.
func (s *Store) Prune() error { return s.prune("") }

func (s *Store) pruneIsDue(written int64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.untilPrune -= written
	if s.untilPrune > 0 {
		return false
	}
	s.untilPrune = s.diskBytes / pruneEvery
	return true
}

// prune is Prune, but never removes the entry whose path is keep. It carries on after an error, so that one bad
// folder does not let the rest grow, and returns the first error.
func (s *Store) prune(keep string) error {
	failures := firstFailure{op: "prune"}
	var entries []File
	var total int64
	for _, file := range s.list(&failures) {
		if file.Kind != Temporary {
			entries = append(entries, file)
			total += file.Bytes
		} else if s.now().Sub(file.Used) > staleAfter {
			failures.note(file.Path, s.files.Remove(file.Path))
		}
	}
	slices.SortFunc(entries, func(a, b File) int {
		return cmp.Or(a.Used.Compare(b.Used), strings.Compare(a.Path, b.Path))
	})
	for _, file := range entries {
		if total <= s.diskBytes-s.diskBytes/headroom {
			break
		}
		if file.Path != keep && failures.note(file.Path, s.files.Remove(file.Path)) {
			total -= file.Bytes
		}
	}
	return failures.err
}
