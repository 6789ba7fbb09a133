package api_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

func setUser(name string, mechanism int8, iterations int32) *kmsg.AlterUserSCRAMCredentialsRequest {
	return &kmsg.AlterUserSCRAMCredentialsRequest{Upsertions: []kmsg.AlterUserSCRAMCredentialsRequestUpsertion{
		{Name: name, Mechanism: mechanism, Iterations: iterations, Salt: []byte("salt"), SaltedPassword: []byte("salted")},
	}}
}

// The samples come over PLAINTEXT, where there are no tokens.
func userSamples() []sample {
	alter := setUser("u", 1, 4096)
	alter.Deletions = []kmsg.AlterUserSCRAMCredentialsRequestDeletion{{Name: "nobody", Mechanism: 2}}
	describe := sampleOf(&kmsg.DescribeUserSCRAMCredentialsRequest{Users: []kmsg.DescribeUserSCRAMCredentialsRequestUser{{Name: "u"}, {Name: "nobody"}, {Name: "v"}, {Name: "v"}}},
		func(t *testing.T, r *kmsg.DescribeUserSCRAMCredentialsResponse) {
			tn.Equal(t, "credentials", r.Results[0].CredentialInfos, []kmsg.DescribeUserSCRAMCredentialsResponseResultCredentialInfo{{Mechanism: 2, Iterations: 8192}})
			tn.Code(t, "no user", r.Results[1].ErrorCode, kerr.ResourceNotFound)
			tn.Code(t, "named twice", r.Results[2].ErrorCode, kerr.DuplicateResource)
		})
	describe.prepare = func(n *tn.Node) { tn.Do[kmsg.Response](n.Client(), setUser("u", 2, 8192)) }
	create := &kmsg.CreateDelegationTokenRequest{
		OwnerPrincipalType: new("User"), OwnerPrincipalName: new("o"), Renewers: []kmsg.CreateDelegationTokenRequestRenewer{{PrincipalType: "User", PrincipalName: "r"}},
	}
	refused := kerr.DelegationTokenRequestNotAllowed
	return []sample{
		describe,
		sampleOf(alter, func(t *testing.T, r *kmsg.AlterUserSCRAMCredentialsResponse) {
			tn.Code(t, "deletion", r.Results[0].ErrorCode, kerr.ResourceNotFound)
			tn.Equal(t, "upsertion", r.Results[1], kmsg.AlterUserSCRAMCredentialsResponseResult{User: "u"})
		}),
		sampleOf(create, func(t *testing.T, r *kmsg.CreateDelegationTokenResponse) { tn.Code(t, "reply", r.ErrorCode, refused) }),
		sampleOf(&kmsg.RenewDelegationTokenRequest{HMAC: []byte("h")}, func(t *testing.T, r *kmsg.RenewDelegationTokenResponse) {
			tn.Code(t, "reply", r.ErrorCode, refused)
			tn.Equal(t, "expiry", r.ExpiryTimestamp, -1)
		}),
		sampleOf(&kmsg.ExpireDelegationTokenRequest{HMAC: []byte("h")}, func(t *testing.T, r *kmsg.ExpireDelegationTokenResponse) {
			tn.Code(t, "reply", r.ErrorCode, refused)
		}),
		sampleOf(&kmsg.DescribeDelegationTokenRequest{Owners: []kmsg.DescribeDelegationTokenRequestOwner{{PrincipalType: "User", PrincipalName: "o"}}},
			func(t *testing.T, r *kmsg.DescribeDelegationTokenResponse) { tn.Code(t, "reply", r.ErrorCode, refused) }),
	}
}
