package talos

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"strconv"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

const (
	// streamWindow keeps small the buffers of a connection, which grow to the largest burst and stay so. The windows of all
	// streams together must fit into the connection's, of 64 KiB.
	streamWindow = 4 << 10
	// A gRPC message follows a byte of flags and its length.
	prefixSize = 5
	maxReply   = 16 << 20
)

// streams is some gRPC calls of one method on a connection of their own, whose replies one goroutine reads. gRPC's client takes a
// goroutine for each stream and five for the connection, and some 150 kB for what the server holds open to every machine.
//
// Each frame gets a framer of its own, since one that lasted would keep a buffer as large as the largest.
type streams struct {
	conn  net.Conn
	calls []streamCall
	// answered signals the answer to a ping.
	answered chan struct{}
}

type streamCall struct {
	// partial is what has arrived of the next reply.
	partial []byte
	// consumed is how much of its window has yet to be given back.
	consumed uint32
}

// HTTP/2 gives a client's streams the odd numbers.
func streamID(call int) uint32 { return uint32(2*call + 1) }

// openStreams makes a call with each request.
func openStreams(conn net.Conn, authority, method string, requests [][]byte) (*streams, error) {
	s := &streams{conn: conn, calls: make([]streamCall, len(requests)), answered: make(chan struct{}, 1)}
	var header bytes.Buffer

	for _, field := range [][2]string{
		{":method", "POST"}, {":scheme", "https"}, {":path", method}, {":authority", authority}, {"content-type", "application/grpc"}, {"te", "trailers"},
	} {
		// As sensitive fields they enter no table, so one block serves all calls. A buffer takes any write.
		_ = hpack.NewEncoder(&header).WriteField(hpack.HeaderField{Name: field[0], Value: field[1], Sensitive: true})
	}

	if _, err := io.WriteString(conn, http2.ClientPreface); err != nil {
		return nil, err
	}

	return s, s.send(func(out *http2.Framer) error {
		// Without a table, each block of headers can be decoded by itself, or passed over.
		err := out.WriteSettings(http2.Setting{ID: http2.SettingHeaderTableSize}, http2.Setting{ID: http2.SettingInitialWindowSize, Val: streamWindow})

		for i, request := range requests {
			err = errors.Join(err,
				out.WriteHeaders(http2.HeadersFrameParam{StreamID: streamID(i), BlockFragment: header.Bytes(), EndHeaders: true}),
				out.WriteData(streamID(i), true, append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(request))), request...)))
		}

		return err
	})
}

// send writes some frames at once.
func (s *streams) send(frames func(*http2.Framer) error) error {
	var unsent bytes.Buffer

	if err := frames(http2.NewFramer(&unsent, nil)); err != nil {
		return err
	}

	_, err := unsent.WriteTo(s.conn)

	return err
}

// ping is for after a reply. gRPC's server hangs up on a client that pings several times while nothing is sent.
func (s *streams) ping() error {
	return s.send(func(out *http2.Framer) error { return out.WritePing(false, [8]byte{}) })
}

// read takes one frame, and passes on each reply that it completes. The end of any call is an error.
func (s *streams) read(hear func(call int, reply []byte) error) error {
	in := http2.NewFramer(nil, s.conn)
	in.SetMaxReadFrameSize(16 << 10)

	frame, err := in.ReadFrame()
	if err != nil {
		return err
	}

	switch f := frame.(type) {
	case *http2.DataFrame:
		return s.readData(f, hear)
	case *http2.HeadersFrame:
		if f.StreamEnded() {
			return statusOf(f)
		}
	case *http2.SettingsFrame:
		if !f.IsAck() {
			return s.send((*http2.Framer).WriteSettingsAck)
		}
	case *http2.PingFrame:
		if !f.IsAck() {
			return s.send(func(out *http2.Framer) error { return out.WritePing(true, f.Data) })
		}

		Signal(s.answered)()
	case *http2.RSTStreamFrame, *http2.GoAwayFrame:
		return errConnectionLost
	}

	return nil
}

func (s *streams) readData(f *http2.DataFrame, hear func(call int, reply []byte) error) error {
	i := int(f.StreamID / 2)
	if i >= len(s.calls) || f.StreamEnded() {
		return errConnectionLost
	}

	call := &s.calls[i]

	for call.partial = append(call.partial, f.Data()...); len(call.partial) >= prefixSize; {
		size := binary.BigEndian.Uint32(call.partial[1:])
		if size > maxReply {
			return status.Error(codes.ResourceExhausted, fmt.Sprintf("a reply has %d bytes", size))
		}

		end := prefixSize + int(size)
		if len(call.partial) < end {
			break
		}

		if err := hear(i, call.partial[prefixSize:end]); err != nil {
			return err
		}

		call.partial = append([]byte(nil), call.partial[end:]...)
	}

	if call.consumed += f.Length; call.consumed < streamWindow/2 {
		return nil
	}

	consumed := call.consumed
	call.consumed = 0

	return s.send(func(out *http2.Framer) error {
		return errors.Join(out.WriteWindowUpdate(0, consumed), out.WriteWindowUpdate(f.StreamID, consumed))
	})
}

// statusOf returns the error with which a call has ended.
func statusOf(trailer *http2.HeadersFrame) error {
	fields, _ := hpack.NewDecoder(0, nil).DecodeFull(trailer.HeaderBlockFragment()) // it has ended, whatever they say
	code, message := codes.Unavailable, "it has ended"

	for _, field := range fields {
		switch number, _ := strconv.ParseUint(field.Value, 10, 32); {
		case field.Name == "grpc-status" && number != 0:
			code = codes.Code(number)
		case field.Name == "grpc-message" && field.Value != "":
			message, _ = url.PathUnescape(field.Value)
		}
	}

	return status.Error(code, message)
}
