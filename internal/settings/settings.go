// Package settings reads the configuration file and the environment, for the
// library and the runner alike.
//
// It fills the options of other packages by the names of their fields, so that it
// imports none of them, and package vyre can read a file with a cluster's settings
// and not link gRPC.
package settings

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/vyre-runtime/vyre/internal/diag"
)

// FileVariable names the file, when a program does not.
const FileVariable = "VYRE_CONFIG"

const maxPasswordBytes = 4 << 10

// Layer is where a value came from. A higher one wins.
type Layer int

// The layers.
const (
	File Layer = iota + 1
	Environment
	Flag
)

// Set holds the settings that were given. The zero Set has none.
type Set struct {
	// File is the one that was read, if any.
	File   string
	values map[*Key]given
}

type given struct {
	value  any
	layer  Layer
	origin string
}

// Load reads the environment over a file. With no path, the file is the one that
// VYRE_CONFIG names, or there is none.
func Load(path string) (*Set, error) {
	s := &Set{File: cmp.Or(path, os.Getenv(FileVariable))}
	if s.File != "" {
		if problem := s.readFile(); problem != nil {
			problem.File = s.File
			return nil, problem
		}
	}
	for _, key := range Keys {
		if text := os.Getenv(key.Variable()); strings.TrimSpace(text) != "" {
			if err := s.setText(key, text, Environment, key.Variable()); err != nil {
				return nil, err
			}
		}
	}
	return s, nil
}

type contextKey struct{}

// In returns a context under which [LoadOnce] gives this set.
func (s *Set) In(ctx context.Context) context.Context { return context.WithValue(ctx, contextKey{}, s) }

// LoadOnce is [Load] unless a caller has done that. The file may be a pipe.
func LoadOnce(ctx context.Context, path string) (*Set, error) {
	if s, ok := ctx.Value(contextKey{}).(*Set); ok {
		return s, nil
	}
	return Load(path)
}

func (s *Set) setText(key *Key, text string, layer Layer, origin string) error {
	value, ok := key.fromText(text)
	if !ok {
		wanted := strings.NewReplacer(" in quotes", "", `, as ["a", "b"]`, ", with commas between").Replace(key.wanted())
		return diag.New(key.misfit(origin, text), "set "+origin+" to "+wanted)
	}
	s.set(key, given{value, layer, origin})
	return nil
}

// misfit quotes a value only if it cannot be a secret in the wrong place.
func (k *Key) misfit(name string, value any) string {
	if k.Choices == nil && k.Kind <= List {
		return name + " cannot be what is given"
	}
	switch value := value.(type) {
	case string:
		return fmt.Sprintf("%s cannot be %.40q", name, value)
	case []any, map[string]any:
		return name + " cannot be a list or a table"
	}
	return fmt.Sprintf("%s cannot be %v", name, value)
}

func (s *Set) set(key *Key, g given) {
	if s.values == nil {
		s.values = map[*Key]given{}
	}
	s.values[key] = g
}

// SetFlag overrides a key with what its flag was given: one text, or a list's.
func (s *Set) SetFlag(key *Key, texts ...string) error {
	if key.Kind == List {
		s.set(key, given{texts, Flag, "--" + key.Flag})
		return nil
	}
	return s.setText(key, texts[0], Flag, "--"+key.Flag)
}

// Value returns a key's value, of the type that its [Kind] names, or nil.
func (s *Set) Value(key *Key) any { return s.values[key].value }

// Text returns the value of a key that holds text, or "".
func (s *Set) Text(name string) string {
	text, _ := s.Value(Named(name)).(string)
	return text
}

// Has reports whether any of the keys has a value other than an empty one.
func (s *Set) Has(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		value := s.Value(Named(name))
		list, isList := value.([]string)
		return len(list) > 0 || !isList && value != nil && !reflect.ValueOf(value).IsZero()
	})
}

// NamesCluster reports whether devices are to come from a cluster.
func (s *Set) NamesCluster() bool { return s.Has("etcd.endpoints", "cluster.nodes") }

// Fill sets the fields of a struct that have a value here, and leaves the others.
func (s *Set) Fill(pointer any) {
	options := reflect.ValueOf(pointer).Elem()
	for key, g := range s.values {
		for _, place := range key.Fields {
			path, here := strings.CutPrefix(place, options.Type().String()+".")
			if !here {
				continue
			}
			field := options
			for name := range strings.SplitSeq(path, ".") {
				field = field.FieldByName(name)
			}
			if field.Kind() == reflect.Pointer {
				field.Set(reflect.New(field.Type().Elem()))
				field = field.Elem()
			}
			field.Set(reflect.ValueOf(g.value).Convert(field.Type()))
		}
	}
}

// Shown is a setting that can be printed.
type Shown struct {
	Key   string `json:"key"`
	Value any    `json:"value"`
	// From is a file and its line, a variable or a flag.
	From string `json:"from"`
}

// Show lists what was given, with secrets redacted.
func (s *Set) Show() []Shown {
	list := []Shown{}
	for _, key := range Keys {
		if g, ok := s.values[key]; ok {
			list = append(list, Shown{key.Name, key.shown(g.value), g.origin})
		}
	}
	return list
}

// Password returns that of etcd's user, from the highest layer that has it or its
// file. One that is in the environment for no user is left out.
func (s *Set) Password(user string) (string, error) {
	direct, file := s.values[Named("etcd.password")], s.values[Named("etcd.password_file")]
	path := s.Text("etcd.password_file")
	switch {
	case path == "" && user == "" && direct.layer == Environment:
		return "", nil
	case path == "" || direct.layer > file.layer:
		return s.Text("etcd.password"), nil
	case direct.layer == file.layer:
		return "", diag.New(fmt.Sprintf("both %s and %s give etcd's password", direct.origin, file.origin), "remove one")
	}
	// The path is not repeated, in case it is the password itself.
	fix := "give " + file.origin + " the name of a file that holds only the password"
	text, err := readText(path)
	switch password := strings.TrimRight(string(text), "\n"); {
	case err != nil:
		return "", diag.New("the file of etcd's password cannot be read: "+err.Error(), fix)
	case password == "" || len(password) > maxPasswordBytes || !isLine(password):
		return "", diag.New("the file of etcd's password is not one short line of text", fix)
	default:
		return password, nil
	}
}
