#include "gate/foreign/mounts.hpp"

#include <gtest/gtest.h>

#include "base/text/text.hpp"

namespace cofferdam::gate {
namespace {

/// The mount points that lead to the host. Each row is "DEVICE ROOT POINT OPTIONS [TAG] - TYPE SOURCE".
std::string shared_among(const std::vector<std::string>& rows, bool is_own_machine = false) {
  std::string text;
  for (const std::string& row : rows) text += "7 1 " + row + " rw\n";
  const std::vector<MountRow> table = parse_mount_table(text + "torn line\n");
  EXPECT_EQ(table.size(), rows.size());
  std::vector<std::string> points;
  for (const MountRow& row : table) {
    if (is_shared_with_host(row, table, is_own_machine)) points.push_back(row.point);
  }
  return join(points, ", ");
}

TEST(ForeignMounts, WhatAnEngineMakesForOneContainerIsItsOwn) {
  EXPECT_EQ(shared_among(
                {"0:40 / / rw master:9 - overlay overlay", "0:41 / /dev/shm rw - tmpfs shm",
                 "8:1 /var/lib/docker/containers/ab/hosts /etc/hosts rw - ext4 /dev/sda1",
                 "8:1 /var/lib/docker/volumes/" + std::string(64, 'a') + "/_data /cache rw - ext4 /dev/sda1",
                 "8:1 /var/lib/docker/volumes/team/_data /named rw - ext4 /dev/sda1",
                 "8:1 /etc/hostname /etc/hostname rw - ext4 /dev/sda1",
                 "8:1 /home/ann /my\\040work rw - ext4 /dev/sda1",
                 "0:22 /user/1000 /session rw - tmpfs tmpfs", "0:23 / /tmp rw master:3 - tmpfs tmpfs"}),
            "/named, /etc/hostname, /my work, /session, /tmp");
}

TEST(ForeignMounts, AWholeDiskIsTheHostsUnlessTheMachineIsTheSandbox) {
  const std::vector<std::string> rows = {"8:1 / / rw - ext4 /dev/vda1", "8:17 / /data rw - xfs /dev/vdb",
                                         "0:50 / /share rw - virtiofs host"};
  EXPECT_EQ(shared_among(rows), "/, /data, /share");
  EXPECT_EQ(shared_among(rows, true), "/share");
}

}  // namespace
}  // namespace cofferdam::gate
