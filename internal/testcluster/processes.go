// Package testcluster starts the processes of a cluster, and makes its certificates,
// for tests and benchmarks.
package testcluster

import (
	"encoding/json"
	"fmt"
	"net"
	"os/exec"
	"strings"
	"sync"
	"time"
)

// Patience bounds a wait for something that must happen. It is long enough for a very busy machine.
const Patience = time.Minute

// Await polls a condition for up to [Patience], and reports whether it became true.
func Await(holds func() bool) bool {
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

// Output is what a process has written so far.
type Output struct {
	mu   sync.Mutex
	text strings.Builder
}

func (o *Output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *Output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// Process is a running process, with its output.
type Process struct {
	*exec.Cmd
	Out, Log Output
	// Exited is closed once ProcessState is set.
	Exited chan struct{}
}

// Start starts a process. The caller must call [Process.Kill].
func Start(command *exec.Cmd) (*Process, error) {
	p := &Process{Cmd: command, Exited: make(chan struct{})}
	command.Stdout = &p.Out
	command.Stderr = &p.Log
	command.WaitDelay = time.Second
	if err := command.Start(); err != nil {
		return nil, err
	}
	go func() {
		defer close(p.Exited)
		_ = command.Wait()
	}()
	return p, nil
}

// Kill kills the process, and waits until it has exited.
func (p *Process) Kill() {
	_ = p.Process.Kill()
	<-p.Exited
}

// AwaitText waits until in, which is p.Out or p.Log, contains the text. It returns an error if the process
// exits first, or if [Patience] runs out.
func (p *Process) AwaitText(in *Output, text string) error {
	Await(func() bool {
		select {
		case <-p.Exited:
			return true
		default:
			return strings.Contains(in.String(), text)
		}
	})
	if !strings.Contains(in.String(), text) {
		return fmt.Errorf("%s did not say %q:\n%s", p.Path, text, &p.Log)
	}
	return nil
}

// Addresses waits for the addresses that "serve --json" prints.
func (p *Process) Addresses() (listen, http string, err error) {
	var addresses struct{ Listen, HTTP string }
	err = p.AwaitText(&p.Out, "\n")
	if err == nil {
		err = json.Unmarshal([]byte(p.Out.String()), &addresses)
	}
	return addresses.Listen, addresses.HTTP, err
}

// EtcdIsReady is what etcd logs when it is ready.
const EtcdIsReady = "ready to serve client requests"

// EtcdArgs returns the arguments for an etcd cluster of one member, which serves clients at url.
func EtcdArgs(dir, url, peerAddress string) []string {
	peer := "http://" + peerAddress
	return []string{
		"--name", "test", "--data-dir", dir, "--listen-client-urls", url, "--advertise-client-urls", url,
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "test=" + peer,
	}
}

// FreeAddresses returns two loopback addresses that were free a moment ago.
func FreeAddresses() (addresses [2]string, err error) {
	for i := range addresses {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return addresses, err
		}
		defer listener.Close()
		addresses[i] = listener.Addr().String()
	}
	return addresses, nil
}
