package testcluster

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/vyre-runtime/vyre/cluster"
)

// Authority signs certificates for one test.
type Authority struct {
	// Age backdates the certificates that are issued next. Each expires an hour after its date of issue.
	Age time.Duration

	t           testing.TB
	file        string
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
}

// NewAuthority returns a new, self-signed certificate authority.
func NewAuthority(t testing.TB) *Authority {
	a := &Authority{t: t, certificate: &x509.Certificate{
		Subject: pkix.Name{CommonName: "authority"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}}
	a.file, _ = a.sign(a.certificate)
	return a
}

// Issue writes a certificate and its key, and returns their paths. With no hosts the certificate is for a
// client. With hosts, which are IP addresses, it is for both a server and a client.
func (a *Authority) Issue(name string, hosts ...string) cluster.TLS {
	certificate := &x509.Certificate{Subject: pkix.Name{CommonName: name}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
	for _, host := range hosts {
		certificate.IPAddresses = append(certificate.IPAddresses, net.ParseIP(host))
		certificate.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth, x509.ExtKeyUsageServerAuth}
	}
	files := cluster.TLS{CAFile: a.file}
	files.CertFile, files.KeyFile = a.sign(certificate)
	return files
}

func (a *Authority) sign(certificate *x509.Certificate) (certFile, keyFile string) {
	dir := a.t.TempDir()
	save := func(name, kind string, der []byte, err error) string {
		path := filepath.Join(dir, name)
		if err == nil {
			err = os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600)
		}
		if err != nil {
			a.t.Fatal(err)
		}
		return path
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		a.t.Fatal(err)
	}
	if a.key == nil {
		a.key = key
	}
	certificate.NotBefore, certificate.NotAfter = time.Now().Add(-time.Hour-a.Age), time.Now().Add(time.Hour-a.Age)
	der, err := x509.CreateCertificate(rand.Reader, certificate, a.certificate, &key.PublicKey, a.key)
	certFile = save("cert.pem", "CERTIFICATE", der, err)
	der, err = x509.MarshalPKCS8PrivateKey(key)
	return certFile, save("key.pem", "PRIVATE KEY", der, err)
}

// Flags returns the runner's flags that name the files: --PREFIX-cert, --PREFIX-key and --PREFIX-ca.
func Flags(prefix string, files cluster.TLS) []string {
	return []string{"--" + prefix + "-cert", files.CertFile, "--" + prefix + "-key", files.KeyFile, "--" + prefix + "-ca", files.CAFile}
}
