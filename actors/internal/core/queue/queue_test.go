package queue

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/vyre-runtime/vyre/internal/span"
	_ "github.com/vyre-runtime/vyre/internal/testenv/seeded"
)

// mustWait is the rule of the package comment, for one pair.
func mustWait(newer, older *Item[int]) bool {
	for _, a := range newer.uses {
		for _, b := range older.uses {
			if a.buffer == b.buffer && a.span.Overlaps(b.span) && (a.writes || b.writes) {
				return true
			}
		}
	}
	return newer.stream != 0 && newer.stream == older.stream
}

func TestTheUnparkedAreExactlyThoseThatWaitForNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var q Queue[int]
		var buffers [2]Buffer[int]
		var items []*Item[int]
		count := 0
		pick := func(t *rapid.T) *Item[int] {
			if len(items) == 0 {
				t.Skip()
			}
			return items[rapid.IntRange(0, len(items)-1).Draw(t, "item")]
		}
		t.Repeat(map[string]func(*rapid.T){
			"accept": func(t *rapid.T) {
				count++
				item := &Item[int]{Value: count}
				for range rapid.IntRange(0, 3).Draw(t, "uses") {
					part := span.Of(rapid.Int64Range(0, 3).Draw(t, "offset"), rapid.Int64Range(0, 3).Draw(t, "size"))
					item.Use(&buffers[rapid.IntRange(0, 1).Draw(t, "buffer")], part, rapid.Bool().Draw(t, "writes"))
				}
				q.Accept(item, rapid.Uint64Range(0, 2).Draw(t, "stream"))
				items = append(items, item)
			},
			"take or requeue": func(t *rapid.T) {
				if item := pick(t); item.IsQueued() {
					q.Take(item)
				} else {
					q.Requeue(item)
				}
			},
			"finish": func(t *rapid.T) {
				item := pick(t)
				q.Finish(item)
				items = slices.DeleteFunc(items, func(other *Item[int]) bool { return other == item })
			},
			"": func(t *rapid.T) {
				var got, want []int
				for i, item := range items {
					blocked := slices.ContainsFunc(items[:i], func(older *Item[int]) bool { return mustWait(item, older) })
					if item.IsQueued() && !q.ParkIfBlocked(item) == blocked {
						t.Fatalf("item %d is blocked: want %v", item.Value, blocked)
					}
					if item.IsQueued() && !blocked {
						want = append(want, item.Value)
					}
				}
				for link := q.OldestUnparked(); link != nil; link = link.Next() {
					got = append(got, link.Value())
				}
				if !slices.Equal(got, want) {
					t.Fatalf("got %v, want %v", got, want)
				}
			},
		})
		for _, item := range items {
			q.Finish(item)
		}
		if q.Oldest() != nil || q.Streams() != 0 || buffers[0].IsUsed() || len(buffers[0].writers) != 0 {
			t.Fatal("a finished item is kept")
		}
	})
}
