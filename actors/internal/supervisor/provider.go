package supervisor

import (
	"cmp"
	"context"

	"github.com/vyre-runtime/vyre/actors/internal/guard"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/diag"
	"github.com/vyre-runtime/vyre/internal/requests"
)

// offering is a provider's present list of devices.
type offering struct {
	names   []string
	openers map[string]gpu.Opener
}

// watch runs the provider. Its first list of devices starts the tree, and later lists go to the supervisor.
func (t *Tree) watch(ctx context.Context, settings *requests.Settings) {
	begun := false
	var err error
	crash := guard.Call(&settings.Log, "the provider of devices", func() {
		err = settings.Provider.Watch(ctx, func(openers []gpu.Opener) {
			next := &offering{openers: make(map[string]gpu.Opener, len(openers))}
			for _, opener := range openers {
				name := opener.Name()
				next.names = append(next.names, name)
				next.openers[name] = opener
			}
			if begun {
				t.Send(next)
				return
			}
			begun = true
			t.Send(begin{next})
		})
	})
	err = cmp.Or(crash, err)
	switch {
	case ctx.Err() != nil:
	case !begun:
		trySend(t.started, cmp.Or(err, error(diag.New("the provider of devices ended before it made an offer", "correct its Watch"))))
		t.Send(&requests.Shutdown{Abort: true})
	case err != nil:
		_ = guard.Call(&settings.Log, "the logger", func() {
			settings.Log.Error().Err(err).Msg("the provider of devices has failed, so they stay as they are")
		})
	}
}

// openerOf returns the opener of the device at an index, and its name.
func (s *supervisor) openerOf(index int) (gpu.Opener, string) {
	name := s.core.Name(index)
	if index < len(s.Devices) {
		return s.Devices[index], name
	}
	return s.provided[name], name
}
