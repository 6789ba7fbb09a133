package cli

import (
	"testing"
)

func TestACLsOpenAndCloseResources(t *testing.T) {
	t.Parallel()
	f := startFortress(t)
	admin, alice := f.admin(), f.enrol("alice")
	admin.run("topic create shop.orders").ok()
	for _, line := range []string{
		"topic describe shop.orders", "topic create shop.orders", "topic delete shop.orders", "topic alter shop.orders -p 2",
		"topic alter shop.orders -c retention.ms=1", "produce shop.orders", "consume shop.orders", "bench --topic shop.orders", "txn describe --topic shop.orders",
	} {
		alice.pipe("a\n", line).fails(exitFailure, `topic "shop.orders"`, "TOPIC_AUTHORIZATION_FAILED")
	}
	alice.run("group describe g").fails(exitFailure, `group "g"`, "GROUP_AUTHORIZATION_FAILED")
	alice.run("txn abort x").fails(exitFailure, `"x"`, "TRANSACTIONAL_ID_AUTHORIZATION_FAILED")
	for _, line := range []string{"acl list", "acl add --principal alice --cluster --operation all", "user list", "user delete alice", "quota list", "quota set default-user --produce 1MB", "cluster status"} {
		alice.run(line).fails(exitFailure, "on the cluster", "CLUSTER_AUTHORIZATION_FAILED")
	}

	admin.run("acl add --principal alice --producer --topic shop. --prefixed").shows("Added 3 ACLs", "topic shop. prefixed User:alice * allow write").ok()
	alice.pipe("a\n", "produce shop.orders").ok()
	alice.run("consume shop.orders").fails(exitFailure, `topic "shop.orders"`, "TOPIC_AUTHORIZATION_FAILED")
	alice.pipe("b\n", "produce shop.orders --transactional-id x").fails(exitFailure, `"x"`, "TRANSACTIONAL_ID_AUTHORIZATION_FAILED")
	admin.run("acl add --principal alice --consumer --topic shop.orders --group g").ok()
	alice.run("consume shop.orders --group g").prints("a\n")
	alice.run("consume shop.orders --group other").fails(exitFailure, `group "other"`, "GROUP_AUTHORIZATION_FAILED")
	admin.run("acl add --principal * --host 127.0.0.1 --topic * --operation write --deny").ok()
	alice.pipe("c\n", "produce shop.orders").fails(exitFailure, `topic "shop.orders"`, "AUTHORIZATION_FAILED")

	count := func(want int, flags ...string) {
		t.Helper()
		if rules := decodeOutput[[]aclRule](admin.run("acl list --json", flags...)); len(rules) != want {
			t.Errorf("acl list %q gave %v, want %d", flags, rules, want)
		}
	}
	count(6, "--topic", "shop.orders")
	count(1, "--deny")
	admin.run("acl delete --deny --dry-run").shows("1 ACL would be").ok()
	admin.run("acl delete --deny").fails(exitFailure, "127.0.0.1", "Delete 1 ACL?", "--yes")
	admin.pipe("no\n", "acl delete --deny").fails(exitFailure, "nothing was changed")
	count(7)
	admin.pipe("y\n", "acl delete --deny").shows("Deleted 1 ACL").ok()
	admin.run("acl delete --topic shop.orders --yes").shows("Deleted 2 ACLs").ok()
	admin.run("acl delete --topic shop.orders --yes").fails(exitFailure, "no ACL matches")
	alice.pipe("d\n", "produce shop.orders").ok()
	admin.run("acl delete --all --yes").shows("Deleted 4 ACLs").ok()
	count(0)

	startShell(t).run("acl", "list").fails(exitFailure, "authorizer.class.name")
}

func TestAHiddenTransactionDoesNotHang(t *testing.T) {
	t.Parallel()
	f := startFortress(t, "transaction.partition.verification.enable=false")
	admin, alice := f.admin(), f.enrol("alice")
	admin.run("topic create t -p 2").ok()
	f.open.transactor("secret-1").write(0, "a")
	f.open.hang(1, 9000, 0)
	grant := func(flags string) { admin.run("acl add --principal alice " + flags).ok() }
	grant("--topic * --operation read")
	alice.run("txn list --hanging").fails(exitFailure, "cannot tell", "DESCRIBE on the cluster")
	grant("--cluster --operation all")
	alice.run("txn list --hanging").fails(exitFailure, "cannot tell", "hide some transactional ids")
	grant("--transactional-id * --operation describe")
	grant("--transactional-id secret- --prefixed --operation all --deny")
	alice.run("txn list --hanging").fails(exitFailure, "cannot tell", "hide some transactional ids")
	alice.run("txn abort -t t -p 0 --start-offset 0").fails(exitFailure, "cannot tell")

	admin.run("acl delete --deny --yes").ok()
	hanging := decodeOutput[[]hangingTxn](alice.run("txn list --hanging --json"))
	if len(hanging) != 1 || hanging[0].ProducerID != 9000 {
		t.Fatalf("these hang: %v", hanging)
	}
	alice.run("txn list --hanging").shows("--tls-ca=", "--user=alice")
}
