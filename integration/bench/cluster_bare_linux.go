package main

import (
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/asynkron/protoactor-go/remote"
	"google.golang.org/protobuf/types/known/emptypb"
)

func init() {
	childRoles["bare-echo"] = func([]string) {
		system := startBareRemote()
		must(system.Root.SpawnNamed(actor.PropsFromFunc(func(c actor.Context) {
			if m, ok := c.Message().(*emptypb.Empty); ok {
				c.Respond(m)
			}
		}), "echo"))
		fmt.Println(system.Address())
		_, _ = io.Copy(io.Discard, os.Stdin) // until the parent is gone
	}
	childRoles["bare-ping"] = func(args []string) {
		system := startBareRemote()
		echo := actor.NewPID(args[0], "echo")
		var rounds int
		must(fmt.Sscan(args[1], &rounds))
		times := make([]time.Duration, rounds)
		for i := range times {
			times[i] = timed(func() { must(system.Root.RequestFuture(echo, &emptypb.Empty{}, time.Minute).Result()) })
		}
		fmt.Println(int64(median(times)))
	}
}

// startBareRemote starts Proto.Actor's remoting with its default settings, except that it logs nothing.
func startBareRemote() *actor.ActorSystem {
	system := actor.NewActorSystem(actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return slog.New(slog.DiscardHandler) }))
	remote.NewRemote(system, remote.Configure("127.0.0.1", 0)).Start()
	return system
}

// bareRemote returns a contender that sends an empty message to an actor in another process, which
// sends it back. Both ends are child processes, since starting a Remote has process-wide effects.
func (s *session) bareRemote() contender {
	command := exec.Command(must(os.Executable()))
	command.Env = append(os.Environ(), childVariable+"=bare-echo")
	must(command.StdinPipe())
	echo := s.startProcess(command)
	check(echo.AwaitText(&echo.Out, "\n"))
	return func() (typical time.Duration) {
		must(fmt.Sscan(s.inChild("bare-ping", strings.TrimSpace(echo.Out.String()), fmt.Sprint(s.scaled(roundTrips))), &typical))
		return typical
	}
}
