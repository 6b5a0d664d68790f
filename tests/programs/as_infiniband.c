/* Preloaded, this has soft RoCE pass for an InfiniBand adapter, since Debian builds Open MPI's
 * openib without the part that connects over Ethernet. The verbs, the traffic and the limit are
 * real. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <infiniband/verbs.h>
#include <stdlib.h>

#define REAL(name) ((__typeof__(name)*)dlsym(RTLD_NEXT, #name))
enum { ipv4_gid = 1 };

static int (*query_real_port)(struct ibv_context*, uint8_t, struct ibv_port_attr*, size_t);
static union ibv_gid own_address;

/* A port's LID is the last byte of its address. */
static int query_port(struct ibv_context* device, uint8_t port, struct ibv_port_attr* found,
                      size_t size) {
  const int status = query_real_port(device, port, found, size);
  found->link_layer = IBV_LINK_LAYER_INFINIBAND;
  found->lid = own_address.raw[15];
  return status;
}

struct ibv_context* ibv_open_device(struct ibv_device* name) {
  struct ibv_context* device = REAL(ibv_open_device)(name);
  if (!device) return NULL;
  ibv_query_gid(device, 1, ipv4_gid, &own_address);
  query_real_port = verbs_get_ctx(device)->query_port;
  verbs_get_ctx(device)->query_port = query_port;
  return device;
}

int ibv_modify_qp(struct ibv_qp* pair, struct ibv_qp_attr* wanted, int mask) {
  struct ibv_qp_attr routed = *wanted;
  if (mask & IBV_QP_AV) {
    routed.ah_attr.is_global = 1;
    routed.ah_attr.grh = (struct ibv_global_route){own_address, .sgid_index = ipv4_gid, 64};
    routed.ah_attr.grh.dgid.raw[15] = wanted->ah_attr.dlid;
  }
  return REAL(ibv_modify_qp)(pair, &routed, mask);
}

/* An adapter's completion queue is locked memory: 64 bytes an entry, up to a power of two. */
struct ibv_cq* ibv_create_cq(struct ibv_context* device, int entries, void* context,
                             struct ibv_comp_channel* channel, int vector) {
  size_t size = 64;
  while (size <= 64 * (size_t)entries) size *= 2;
  if (!ibv_reg_mr(ibv_alloc_pd(device), malloc(size), size, 0)) return NULL;
  return REAL(ibv_create_cq)(device, entries, context, channel, vector);
}
