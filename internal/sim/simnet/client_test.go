package simnet_test

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// answerAPIVersions serves a broker that knows only ApiVersions.
func answerAPIVersions(c net.Conn) {
	for {
		var size uint32
		if binary.Read(c, binary.BigEndian, &size) != nil {
			return
		}
		request := make([]byte, size)
		if _, err := io.ReadFull(c, request); err != nil {
			return
		}
		version, correlationID := int16(request[3]), request[4:8]
		response := kmsg.ApiVersionsResponse{
			Version: version,
			ApiKeys: []kmsg.ApiVersionsResponseApiKey{{ApiKey: kmsg.ApiVersions.Int16(), MaxVersion: version}},
		}
		body := response.AppendTo(slices.Clone(correlationID))
		if _, err := c.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...)); err != nil {
			return
		}
	}
}

func TestCarriesAKafkaClient(t *testing.T) {
	withRig(t, func(t *testing.T, r rig) {
		go func() {
			for {
				c, err := r.listener.Accept()
				if err != nil {
					return
				}
				go answerAPIVersions(c)
			}
		}()
		client, err := kgo.NewClient(kgo.SeedBrokers(serverAddr), kgo.Dialer(r.clientHost.Dial))
		wantErr(t, err, nil)
		defer client.Close()
		response, err := kmsg.NewPtrApiVersionsRequest().RequestWith(t.Context(), client.SeedBrokers()[0])
		wantErr(t, err, nil)
		equal(t, len(response.ApiKeys), 1)
	})
}

func TestErrnosHaveTheShapeThatClientsRetry(t *testing.T) {
	withRig(t, func(t *testing.T, r rig) {
		c, err := r.clientHost.Dial(t.Context(), "tcp", serverAddr)
		wantErr(t, err, nil)
		wantErr(t, r.listener.Close(), nil)
		_, reset := c.Write([]byte{0})
		_, refused := r.clientHost.Dial(t.Context(), "tcp", serverAddr)
		for _, err := range []error{reset, refused} {
			if _, ok := errors.AsType[*os.SyscallError](err); !ok {
				t.Errorf("%v is no os.SyscallError", err)
			}
		}
	})
}
