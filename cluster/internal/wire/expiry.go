package wire

import (
	"net"
	"time"

	"google.golang.org/grpc/credentials"
)

// CloseAtExpiry wraps a connection so that it closes when the peer's certificate chain expires. Without TLS
// it returns conn.
func CloseAtExpiry(conn net.Conn, info credentials.AuthInfo) net.Conn {
	secure, isTLS := info.(credentials.TLSInfo)
	if !isTLS || len(secure.State.VerifiedChains) == 0 {
		return conn
	}
	// One valid chain is enough, and a chain is valid until the first of its certificates expires.
	var expiry time.Time
	for _, chain := range secure.State.VerifiedChains {
		end := chain[0].NotAfter
		for _, certificate := range chain {
			if certificate.NotAfter.Before(end) {
				end = certificate.NotAfter
			}
		}
		if end.After(expiry) {
			expiry = end
		}
	}
	timer := time.AfterFunc(time.Until(expiry), func() { _ = conn.Close() })
	return &expiringConn{Conn: conn, timer: timer}
}

type expiringConn struct {
	net.Conn
	timer *time.Timer
}

func (c *expiringConn) Close() error {
	c.timer.Stop()
	return c.Conn.Close()
}
