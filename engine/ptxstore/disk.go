package ptxstore

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

const (
	damagedSuffix = ".damaged"
	// maxTempAttempts bounds the search for a temporary name that is free.
	maxTempAttempts = 1000
)

func (s *Store) read(path string, key Key) (string, error) {
	// Stat comes first because opening a named pipe would block.
	info, err := s.files.Stat(path)
	switch {
	case err != nil:
		return "", err
	case !info.Mode().IsRegular():
		return "", damaged(errors.New("it is not a regular file"))
	case info.Size() > s.entryBytes:
		return "", damaged(errTooLarge(info.Size(), s.entryBytes))
	}
	file, err := s.files.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()

	var entry strings.Builder
	entry.Grow(int(info.Size()))
	size, err := io.Copy(&entry, io.LimitReader(file, s.entryBytes+1))
	if err != nil {
		return "", err
	}
	if size > s.entryBytes {
		return "", damaged(errTooLarge(size, s.entryBytes))
	}
	ptx, err := decode(key, entry.String())
	if err != nil {
		return "", damaged(err)
	}
	return ptx, nil
}

// setAside keeps a damaged entry for inspection, out of the way of readers.
func (s *Store) setAside(path string, damage error) error {
	err := s.files.Rename(path, path+damagedSuffix)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return &Error{Op: "read", Path: path, Err: fmt.Errorf("%w, and it cannot be set aside: %w", damage, err), fix: "delete the entry"}
	}
	return &Error{Op: "read", Path: path, Err: damage,
		fix: "compile again, since the entry has been set aside; if this recurs, check the disk"}
}

// touch records that an entry was used. A failure is only logged, so that a read-only root still serves hits.
func (s *Store) touch(path string) {
	if err := s.files.Touch(path, s.now()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		s.log.Warn().Err(err).Str("path", path).Msg("the PTX store cannot record the use of an entry")
	}
}

func (s *Store) write(key Key, ptx string) error {
	path := s.path(key)
	if err := s.files.MkdirAll(filepath.Dir(path)); err != nil {
		return err
	}
	file, temp, err := s.createTemp(path)
	if err != nil {
		return err
	}
	if _, err = io.WriteString(file, header(key, ptx)+ptx); err == nil {
		err = file.Sync()
	}
	if closeErr := file.Close(); err == nil {
		err = closeErr
	}
	if err == nil {
		err = s.files.Rename(temp, path)
	}
	if err != nil {
		_ = s.files.Remove(temp) // what cannot be removed now is left to Prune
	}
	return err
}

// createTemp tries names in turn, because containers share process ids.
func (s *Store) createTemp(path string) (file writableFile, temp string, err error) {
	for range maxTempAttempts {
		temp = fmt.Sprintf("%s.%d.%d.tmp", path, os.Getpid(), s.nextTemp())
		if file, err = s.files.CreateNew(temp); !errors.Is(err, fs.ErrExist) {
			break
		}
	}
	return file, temp, err
}

func (s *Store) nextTemp() uint32 {
	n := s.temps.Add(1)
	if n == 0 {
		s.log.Warn().Msg("the PTX store's counter of temporary files overflowed, and starts again at 1")
		n = s.temps.Add(1)
	}
	return n
}
