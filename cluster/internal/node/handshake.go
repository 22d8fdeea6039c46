package node

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/rs/zerolog"
	"google.golang.org/grpc/credentials"

	"github.com/vyre-runtime/vyre/cluster/internal/wire"
)

// client identifies the other end of a stream.
type client struct {
	// key is the hash of the client's certificate, or without TLS the connection's address.
	key   string
	label string
	conn  net.Conn
}

// clientInfo carries the client's identity from the handshake to the connection's streams.
type clientInfo struct {
	credentials.AuthInfo
	client client
}

func clientAt(raw net.Conn, info credentials.AuthInfo) client {
	address := raw.RemoteAddr().String()
	if info, ok := info.(credentials.TLSInfo); ok && len(info.State.PeerCertificates) > 0 {
		certificate := info.State.PeerCertificates[0]
		hash := sha256.Sum256(certificate.Raw)
		label := fmt.Sprintf("%q at %s", certificate.Subject.CommonName, address)
		return client{key: string(hash[:]), label: label, conn: raw}
	}
	return client{key: address, label: address, conn: raw}
}

// handshaker wraps the server's handshake to add three things to what gRPC does. It logs a failed
// handshake. It closes a connection that is still in its handshake when the node stops, where gRPC would
// wait. And it makes the connection end when the client's certificate expires.
type handshaker struct {
	credentials.TransportCredentials
	nodeCtx context.Context
	log     zerolog.Logger
}

func (h handshaker) ServerHandshake(raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	stopWatching := context.AfterFunc(h.nodeCtx, func() { _ = raw.Close() })
	conn, info, err := h.TransportCredentials.ServerHandshake(raw)
	if err == nil {
		time.AfterFunc(handshakeTimeout, func() { stopWatching() }) // HTTP/2's own handshake is still to come.
		return wire.CloseAtExpiry(conn, info), clientInfo{AuthInfo: info, client: clientAt(raw, info)}, nil
	}
	// A health check connects and closes without sending anything. That is not worth a warning.
	if stopWatching() && !errors.Is(err, io.EOF) {
		h.log.Warn().Stringer("from", raw.RemoteAddr()).Err(err).Msg("a connection was refused")
	}
	return nil, nil, err
}
