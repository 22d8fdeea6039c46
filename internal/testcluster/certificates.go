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
	// Age is how long ago it issues its next certificates, which last for an hour.
	Age time.Duration

	t           testing.TB
	file        string
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
}

// NewAuthority returns one that nobody else trusts.
func NewAuthority(t testing.TB) *Authority {
	a := &Authority{t: t, certificate: &x509.Certificate{
		Subject: pkix.Name{CommonName: "authority"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}}
	a.file, _ = a.sign(a.certificate)
	return a
}

// Issue returns the files of a client, or with hosts those of a server, which may be a client too.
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

// Flags are the runner's for the files, as --PREFIX-cert and so on.
func Flags(prefix string, files cluster.TLS) []string {
	return []string{"--" + prefix + "-cert", files.CertFile, "--" + prefix + "-key", files.KeyFile, "--" + prefix + "-ca", files.CAFile}
}
