package cluster

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/rs/zerolog"

	"github.com/vyre-runtime/vyre/cluster/internal/members"
	"github.com/vyre-runtime/vyre/internal/diag"
)

// Etcd says where the nodes of a cluster are listed.
type Etcd struct {
	// Endpoints are etcd's addresses. Each is HOST:PORT, optionally after http:// or https://.
	Endpoints []string
	// Cluster is the cluster's name, which lets several clusters share one etcd. Its keys
	// are under /vyre/CLUSTER/. The default is "default".
	Cluster string
	// TLS is used if it names any file, or if the endpoints start with https://.
	// The default authorities are the system's.
	TLS TLS
	// Username and Password are given together, or not at all.
	Username string
	Password Secret
}

// Secret is text that is never printed, logged or encoded.
type Secret string

const redacted = "[redacted]"

// Format prints "[redacted]" for every fmt verb.
func (Secret) Format(to fmt.State, _ rune) { _, _ = to.Write([]byte(redacted)) }

// MarshalText hides the text from JSON, TOML and structured logs.
func (Secret) MarshalText() ([]byte, error) { return []byte(redacted), nil }

// isPlainName reports whether a name has only letters, digits, dots, dashes and underscores.
func isPlainName(name string, maxLength int) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"
	return name != "" && len(name) <= maxLength && strings.Trim(name, allowed) == ""
}

// memberOptions checks the settings, and converts them to the options of package members.
func (e *Etcd) memberOptions(log zerolog.Logger) (members.Options, error) {
	password := string(e.Password)
	o := members.Options{
		Cluster:  cmp.Or(e.Cluster, "default"),
		Username: e.Username,
		Password: func() string { return password },
		Log:      log,
	}
	secure := e.TLS != TLS{}
	for _, endpoint := range e.Endpoints {
		secure = secure || strings.HasPrefix(strings.TrimSpace(endpoint), "https://")
	}
	for _, endpoint := range e.Endpoints {
		address := strings.TrimSuffix(strings.TrimSpace(endpoint), "/")
		address, isPlain := strings.CutPrefix(address, "http://")
		address = strings.TrimPrefix(address, "https://")
		if err := checkAddress("an endpoint of etcd", address); err != nil {
			return o, err
		}
		if isPlain && secure {
			return o, diag.New(fmt.Sprintf("etcd is to be reached by TLS, but the endpoint %s says http", address), "write https:// before every endpoint")
		}
		o.Endpoints = append(o.Endpoints, address)
	}
	switch {
	case !isPlainName(o.Cluster, 100):
		return o, diag.New(fmt.Sprintf("a cluster cannot be named %.100q", o.Cluster), "use up to 100 letters, digits, dots, dashes and underscores")
	case (o.Username == "") != (password == ""):
		return o, diag.New("etcd's user and password go together, and one is missing", "give both")
	case !secure && password != "":
		log.Warn().Msg("etcd's password is sent with no TLS")
	case secure:
		files := e.TLS
		o.TLS = func() (*tls.Config, error) { return files.load(tls.VersionTLS12) }
		_, err := o.TLS()
		return o, err
	}
	return o, nil
}

// checkAddress refuses an address that is not a HOST:PORT which can be dialled.
// what names the address in the error.
func checkAddress(what, address string) error {
	if strings.Contains(address, "@") { // It may hold a password, so the error does not quote it.
		return diag.New(what+" has a user in it", "write HOST:PORT, and give the user and the password as settings of their own")
	}
	host, port, err := net.SplitHostPort(address)
	number, _ := strconv.ParseUint(port, 10, 32)
	ip := net.ParseIP(host)
	isValidHost := !ip.IsUnspecified() && (ip != nil || isPlainName(host, 254))
	isValidPort := number >= 1 && number <= 65535
	if err != nil || !isValidHost || !isValidPort {
		return diag.New(fmt.Sprintf("%s is %.100q, which cannot be dialled", what, address), "write HOST:PORT, such as 10.0.0.5:2379")
	}
	return nil
}
