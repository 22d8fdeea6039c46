package cluster

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/vyre-runtime/vyre/internal/diag"
)

// maxPEMBytes limits the size of a PEM file. It is far above any real bundle of certificates.
const maxPEMBytes = 4 << 20

// TLS names three files in PEM form. They are read again for each connection, so
// renewing them needs no restart.
type TLS struct {
	// CertFile and KeyFile are this side's certificate and its private key.
	CertFile, KeyFile string
	// CAFile holds the authorities that may sign the other side's certificate.
	CAFile string
}

// mutualLoader returns a function that loads the files for mutual TLS, or nil if no file is
// named. It loads them once, to check that the certificate suits the given use and,
// unless host is empty, names that host.
func (t TLS) mutualLoader(use x509.ExtKeyUsage, host string) (func() (*tls.Config, error), error) {
	if t == (TLS{}) {
		return nil, nil
	}
	if t.CertFile == "" || t.KeyFile == "" || t.CAFile == "" {
		return nil, diag.New("mutual TLS needs a certificate, its key and an authority, and one is missing", "give all three files")
	}
	load := func() (*tls.Config, error) { return t.load(tls.VersionTLS13) }
	config, err := load()
	if err != nil {
		return nil, err
	}
	return load, t.checkOwnCertificate(config.Certificates[0].Certificate[0], use, host)
}

// checkOwnCertificate returns an error if every peer would refuse this side's certificate, whoever signed
// it. That is so if the certificate has expired, or is for another use or host.
func (t TLS) checkOwnCertificate(der []byte, use x509.ExtKeyUsage, host string) error {
	own, err := x509.ParseCertificate(der)
	if err == nil {
		o := x509.VerifyOptions{Roots: x509.NewCertPool(), DNSName: host, KeyUsages: []x509.ExtKeyUsage{use}}
		o.Roots.AddCert(own)
		if time.Now().Before(own.NotBefore) {
			o.CurrentTime = own.NotBefore // The certificate is new, and this machine's clock may be behind.
		}
		_, err = own.Verify(o)
	}
	if err == nil {
		return nil
	}
	fix := "issue one that is in date, with extendedKeyUsage=clientAuth"
	if use == x509.ExtKeyUsageServerAuth {
		fix = "issue one that is in date, with extendedKeyUsage=serverAuth and a subjectAltName for the host that clients dial"
	}
	return diag.At(t.CertFile, 0, "the other side would refuse this certificate: "+strings.TrimPrefix(err.Error(), "x509: "), fix)
}

// load reads the files into a configuration for a client or a server. Its errors never
// quote a file's content.
func (t TLS) load(minVersion uint16) (*tls.Config, error) {
	config := &tls.Config{MinVersion: minVersion, ClientAuth: tls.RequireAndVerifyClientCert, SessionTicketsDisabled: true}
	if t.CAFile != "" {
		text, err := readPEM(t.CAFile)
		if err != nil {
			return nil, err
		}
		config.RootCAs = x509.NewCertPool()
		config.ClientCAs = config.RootCAs
		if !config.RootCAs.AppendCertsFromPEM(text) {
			return nil, diag.At(t.CAFile, 0, "the file holds no certificate in PEM form", "give the authority's certificate, which starts with -----BEGIN CERTIFICATE-----")
		}
	}
	if t.CertFile == "" && t.KeyFile == "" {
		return config, nil
	}
	if t.CertFile == "" || t.KeyFile == "" {
		return nil, diag.New("a certificate and its key go together, and one is missing", "give both files")
	}
	certificate, err := readPEM(t.CertFile)
	if err != nil {
		return nil, err
	}
	key, err := readPEM(t.KeyFile)
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(certificate, key)
	if err != nil {
		return nil, diag.New(fmt.Sprintf("%s and %s are not a certificate and its key: %v", t.CertFile, t.KeyFile, err), "give both in PEM form, the key with no passphrase")
	}
	config.Certificates = []tls.Certificate{pair}
	// By default Go sends no client certificate unless the server lists its authority. The server would
	// then log that the client had no certificate, which is misleading.
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
	return config, nil
}

// readPEM reads a PEM file, and removes a byte order mark and Windows line endings.
func readPEM(path string) ([]byte, error) {
	if strings.Contains(path, "-----BEGIN") {
		return nil, diag.New("the text of a certificate or a key stands where the name of its file belongs", "save it, and give the file's name")
	}
	var text []byte
	file, err := os.Open(path)
	if err == nil {
		defer file.Close()
		text, err = io.ReadAll(io.LimitReader(file, maxPEMBytes+1))
	}
	switch {
	case err != nil:
		return nil, &diag.Error{Message: "cannot read a file for TLS: " + err.Error(), Fix: "check its name and permissions", Err: err}
	case len(text) > maxPEMBytes:
		return nil, diag.At(path, 0, fmt.Sprintf("the file is larger than %d MiB", maxPEMBytes>>20), "give a certificate or a key in PEM form")
	}
	return []byte(strings.NewReplacer("\uFEFF", "", "\r\n", "\n", "\r", "\n").Replace(string(text))), nil
}
