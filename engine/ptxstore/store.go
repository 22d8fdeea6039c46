// Package ptxstore keeps lowered PTX in memory and on disk, so that a program
// is lowered once for each machine and not once for each process.
//
// Any number of processes can share one root. A reader sees a whole entry or
// none, and an entry that fails its checksum is never returned.
package ptxstore

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/rs/zerolog"

	"github.com/vyre-runtime/vyre/internal/diag"
	"github.com/vyre-runtime/vyre/internal/lru"
)

const (
	defaultMemoryBytes = 64 << 20
	defaultDiskBytes   = 256 << 20
	// touchInterval spaces out the disk writes that record an entry's use.
	touchInterval = time.Minute
)

// Key is the hash of everything that decides an entry's text.
type Key [32]byte

// String returns the key's 64 hex digits.
func (k Key) String() string { return hex.EncodeToString(k[:]) }

// Options configure a [Store]. The zero value works.
type Options struct {
	// Root is the store's folder. The default is VYRE_PTX_SOURCE_CACHE_DIR, else
	// vyre/ptx-source under XDG_CACHE_HOME, $HOME/.cache or %LocalAppData%.
	Root string
	// MemoryOnly keeps nothing on disk, and ignores Root.
	MemoryOnly bool
	// Strict makes Open fail with [ErrNoRoot] if no folder is named. By default the
	// store then logs one warning, and keeps its entries in memory only.
	Strict bool
	// MemoryBytes bounds the entries held in memory. The default is 64 MiB.
	MemoryBytes int64
	// DiskBytes bounds the entries under Root. The default is 256 MiB.
	DiskBytes int64
	// Logger gets the few warnings that do not fail a call. The default is silent.
	Logger zerolog.Logger
}

// Store is a memory tier in front of a disk tier, each of which evicts its
// least recently used entries. It is safe for concurrent use, holds no file
// open between calls, and needs no closing.
type Store struct {
	root       string // empty when there is no disk tier
	diskBytes  int64
	entryBytes int64
	files      fileSystem
	now        func() time.Time
	log        zerolog.Logger
	temps      atomic.Uint32

	memoryHits, diskHits, misses, repairs atomic.Uint64

	mu         sync.Mutex
	memory     *lru.Cache[Key, *memoryEntry]
	untilPrune int64 // the bytes that can be written before the next Prune
}

// memoryEntry is an entry of the memory tier.
type memoryEntry struct {
	ptx     string
	touched time.Time
}

// Open returns a store. It does not touch the disk. If the root cannot be used, Get and Put return errors, and
// the caller can carry on without the disk tier.
func Open(o Options) (*Store, error) {
	if o.MemoryBytes < 0 || o.DiskBytes < 0 {
		return nil, diag.New(
			fmt.Sprintf("the PTX store has a negative bound (%d bytes of memory, %d of disk)", o.MemoryBytes, o.DiskBytes),
			"give a positive number of bytes, or 0 for the default")
	}
	s := &Store{
		diskBytes:  cmp.Or(o.DiskBytes, defaultDiskBytes),
		entryBytes: maxEntryBytes,
		files:      systemFiles,
		now:        time.Now,
		log:        o.Logger,
		memory:     lru.New[Key, *memoryEntry](cmp.Or(o.MemoryBytes, defaultMemoryBytes)),
	}
	if o.MemoryOnly {
		return s, nil
	}
	var err error
	root := o.Root
	if root == "" {
		root, err = defaultRoot()
	}
	if errors.Is(err, ErrNoRoot) && !o.Strict {
		s.log.Warn().Err(err).Msg("lowered kernels are kept in memory only")
		return s, nil
	}
	if err != nil {
		return nil, err
	}
	// An absolute root is not affected by a later change of the working directory.
	if s.root, err = filepath.Abs(root); err != nil {
		return nil, &Error{Op: "open", Path: root, Err: err}
	}
	return s, nil
}

// Root returns the store's folder, or "" if it is in memory only.
func (s *Store) Root() string { return s.root }

// Get returns the PTX stored under key. A missing entry is a miss; anything
// else that is wrong is an [*Error]. A damaged entry is set aside, so the next
// Get of it is a miss.
func (s *Store) Get(key Key) (ptx string, found bool, err error) {
	ptx, found, touch := s.getFromMemory(key)
	inMemory := found
	defer func() {
		switch {
		case inMemory:
			s.memoryHits.Add(1)
		case found:
			s.diskHits.Add(1)
		default:
			s.misses.Add(1)
		}
	}()
	if s.root == "" {
		return ptx, found, nil
	}
	if !found {
		ptx, err = s.read(s.path(key), key)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return "", false, nil
		case errors.Is(err, ErrDamaged):
			s.repairs.Add(1)
			return "", false, s.setAside(s.path(key), err)
		case err != nil:
			return "", false, &Error{Op: "read", Path: s.path(key), Err: err}
		}
		s.putInMemory(key, ptx)
	}
	if !found || touch {
		s.touch(s.path(key))
	}
	return ptx, true, nil
}

// Put stores ptx under key. When the disk fails it returns an [*Error], and
// the memory tier has the entry all the same.
func (s *Store) Put(key Key, ptx string) error {
	size := int64(headerBytes + len(ptx))
	switch {
	case size > s.entryBytes:
		return &Error{Op: "write", Path: s.path(key), Err: errTooLarge(size, s.entryBytes), fix: "split the kernel into smaller ones"}
	case !utf8.ValidString(ptx):
		return &Error{Op: "write", Path: s.path(key), Err: errNotUTF8, fix: "store only PTX text"}
	}
	s.putInMemory(key, ptx)
	if s.root == "" {
		return nil
	}
	if size > s.diskBytes {
		return &Error{Op: "write", Path: s.path(key), Err: errTooLarge(size, s.diskBytes), fix: "raise the store's bound on disk bytes"}
	}
	if err := s.write(key, ptx); err != nil {
		return &Error{Op: "write", Path: s.path(key), Err: err}
	}
	if s.pruneIsDue(size) {
		return s.prune(s.path(key))
	}
	return nil
}

// Stats counts a store's work since it was opened.
type Stats struct {
	// Each Get is one of these three.
	MemoryHits, DiskHits, Misses uint64
	// Repairs counts the misses that found a damaged entry, for the next Put to replace.
	Repairs uint64
	// Entries is the number of entries in memory now.
	Entries int
}

// Stats returns the counts so far. It does not touch the disk.
func (s *Store) Stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	return Stats{
		MemoryHits: s.memoryHits.Load(), DiskHits: s.diskHits.Load(), Misses: s.misses.Load(), Repairs: s.repairs.Load(), Entries: s.memory.Len(),
	}
}

// getFromMemory looks in the memory tier. touch means that it is time to record the entry's use on disk.
func (s *Store) getFromMemory(key Key) (ptx string, found, touch bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	entry, found := s.memory.Get(key)
	if !found {
		return "", false, false
	}
	if now := s.now(); now.Sub(entry.touched) >= touchInterval {
		entry.touched, touch = now, true
	}
	return entry.ptx, true, touch
}

func (s *Store) putInMemory(key Key, ptx string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.memory.Put(key, &memoryEntry{ptx, s.now()}, int64(headerBytes+len(ptx)))
}

func (s *Store) path(key Key) string {
	digits := key.String()
	return filepath.Join(s.root, digits[:2], digits+".ptx")
}
