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

// maxPEMBytes is far above any bundle of certificates.
const maxPEMBytes = 4 << 20

// TLS names three files in PEM form. They are read again for each connection, so
// renewing them needs no restart.
type TLS struct {
	// CertFile and KeyFile are this side's certificate and its private key.
	CertFile, KeyFile string
	// CAFile holds the authorities that may sign the other side's certificate.
	CAFile string
}

// mutual returns what loads the files, or nil if there are none. It has tried them,
// and checked the certificate for its use and for any host.
func (t TLS) mutual(use x509.ExtKeyUsage, host string) (func() (*tls.Config, error), error) {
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
	return load, t.checkOwn(config.Certificates[0].Certificate[0], use, host)
}

// checkOwn refuses a certificate that every peer would, whoever signed it.
func (t TLS) checkOwn(der []byte, use x509.ExtKeyUsage, host string) error {
	own, err := x509.ParseCertificate(der)
	if err == nil {
		o := x509.VerifyOptions{Roots: x509.NewCertPool(), DNSName: host, KeyUsages: []x509.ExtKeyUsage{use}}
		if o.Roots.AddCert(own); time.Now().Before(own.NotBefore) {
			o.CurrentTime = own.NotBefore // It is new, and this clock may be behind.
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

// load makes a configuration for either side. Its errors never quote a file.
func (t TLS) load(minVersion uint16) (*tls.Config, error) {
	config := &tls.Config{MinVersion: minVersion, ClientAuth: tls.RequireAndVerifyClientCert, SessionTicketsDisabled: true}
	if t.CAFile != "" {
		text, err := readPEM(t.CAFile)
		if err != nil {
			return nil, err
		}
		config.RootCAs = x509.NewCertPool()
		if config.ClientCAs = config.RootCAs; !config.RootCAs.AppendCertsFromPEM(text) {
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
	// Go would keep back one from another authority, and the server would log that there was none.
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
	return config, nil
}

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
