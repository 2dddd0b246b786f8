package rig

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"runtime"
	"strconv"
	"sync/atomic"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/platen-ingress/platen/internal/kubetest"
)

const (
	// NodeAddress is the address of the one node, and of the process that runs the rig.
	NodeAddress = "10.244.0.1"
	// LocalRange holds addresses that all lead to the node and that the rig does
	// not use. One wildcard listener can play any number of endpoints in it.
	LocalRange = "10.128.0.0/12"
	// SpareBalancerAddress is one that a Service can ask for, and that none gets unasked.
	SpareBalancerAddress = "10.200.255.1"

	balancerRange = "10.200.0.0/16"
	bridgeName    = "pods"
)

func setUpNode() error {
	lo, err := bringUp("lo", "")
	if err != nil {
		return err
	}
	for _, cidr := range []string{kubetest.ServiceRange, balancerRange, LocalRange} {
		_, dst, _ := net.ParseCIDR(cidr)
		route := &netlink.Route{LinkIndex: lo.Attrs().Index, Dst: dst, Type: unix.RTN_LOCAL, Table: unix.RT_TABLE_LOCAL, Scope: netlink.SCOPE_HOST}
		if err := netlink.RouteAdd(route); err != nil {
			return fmt.Errorf("making %s local: %w", cidr, err)
		}
	}
	// A bridge with no address of its own borrows a port's, and changes it as pods go.
	attrs := netlink.NewLinkAttrs()
	attrs.Name, attrs.HardwareAddr = bridgeName, net.HardwareAddr{2, 0, 0, 0, 0, 1}
	if err := netlink.LinkAdd(&netlink.Bridge{LinkAttrs: attrs}); err != nil {
		return fmt.Errorf("adding the bridge: %w", err)
	}
	if _, err := bringUp(bridgeName, NodeAddress); err != nil {
		return err
	}
	// Under load, outgoing connections would otherwise take the ports of NodePort Services.
	return sysctl("ipv4/ip_local_port_range", "32768 65000")
}

// bringUp enables a link of the calling thread's network, with an address in the pods' range if one is given.
func bringUp(name, address string) (netlink.Link, error) {
	link, err := netlink.LinkByName(name)
	if err == nil && address != "" {
		err = netlink.AddrAdd(link, &netlink.Addr{IPNet: &net.IPNet{IP: net.ParseIP(address), Mask: net.CIDRMask(16, 32)}})
	}
	if err == nil {
		err = netlink.LinkSetUp(link)
	}
	if err != nil {
		return nil, fmt.Errorf("bringing up %s: %w", name, err)
	}
	return link, nil
}

func sysctl(name, value string) error { return os.WriteFile("/proc/sys/net/"+name, []byte(value), 0) }

// nthAddress counts n addresses on from the start of a /16.
func nthAddress(within string, n uint32) string {
	a := netip.MustParsePrefix(within).Masked().Addr().As4()
	a[2], a[3] = byte(n>>8), byte(n)
	return netip.AddrFrom4(a).String()
}

// A podNetwork is a network namespace, joined to the node's bridge.
type podNetwork struct {
	address   string
	namespace *os.File
	link      netlink.Link // the node's end
}

// podCount numbers the pods, so that no address is used twice.
var podCount atomic.Uint32

// newPodNetwork makes a network with the given settings, named as below /proc/sys/net.
func newPodNetwork(settings map[string]string) (*podNetwork, error) {
	number := podCount.Add(1) + 1
	n := &podNetwork{address: nthAddress(NodeAddress+"/16", number)}
	err := onSpareThread(func() (err error) {
		if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
			return err
		}
		n.namespace, err = os.Open("/proc/thread-self/ns/net")
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("making a network namespace: %w", err)
	}
	bridge, err := netlink.LinkByName(bridgeName)
	if err != nil {
		return nil, err
	}
	attrs := netlink.NewLinkAttrs()
	attrs.Name, attrs.MasterIndex = "pod"+strconv.Itoa(int(number)), bridge.Attrs().Index
	veth := netlink.NewVeth(attrs)
	veth.PeerName, veth.PeerNamespace = "eth0", netlink.NsFd(n.namespace.Fd())
	if err := netlink.LinkAdd(veth); err != nil {
		return nil, fmt.Errorf("adding a veth pair: %w", err)
	}
	if n.link, err = bringUp(attrs.Name, ""); err != nil {
		return nil, err
	}
	return n, n.within(func() error {
		_, errLo := bringUp("lo", "")
		_, errEth := bringUp("eth0", n.address)
		err := errors.Join(errLo, errEth, netlink.RouteAdd(&netlink.Route{Gw: net.ParseIP(NodeAddress)}))
		for name, value := range settings {
			err = errors.Join(err, sysctl(name, value))
		}
		return err
	})
}

// within runs f in the pod's network. Sockets that f opens and processes that it starts stay there.
func (n *podNetwork) within(f func() error) error {
	return onSpareThread(func() error {
		if err := unix.Setns(int(n.namespace.Fd()), unix.CLONE_NEWNET); err != nil {
			return fmt.Errorf("entering the pod's network: %w", err)
		}
		return f()
	})
}

// close lets the kernel remove the namespace, and the link with it, once its sockets have ended.
func (n *podNetwork) close() { _ = n.namespace.Close() }

// Keep the main thread out of onSpareThread's hands: it cannot be discarded, and /proc/self follows it.
func init() { runtime.LockOSThread() }

// onSpareThread runs f on a thread that is discarded afterwards, so f may move it to other namespaces.
func onSpareThread(f func() error) error {
	result := make(chan error)
	go func() {
		runtime.LockOSThread()
		result <- f()
	}()
	return <-result
}
