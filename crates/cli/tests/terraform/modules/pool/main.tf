variable "name" { type = string }
variable "cluster" { type = string }
variable "subnets" { type = list(string) }
variable "types" { type = list(string) }
variable "labels" { type = map(string) }

locals {
  template = aws_launch_template.this.id
}

resource "aws_launch_template" "this" {
  name_prefix = "${var.name}-"
  block_device_mappings {
    device_name = "/dev/xvda"
    ebs { volume_size = 100 }
  }
}

resource "aws_eks_node_group" "this" {
  cluster_name           = var.cluster
  node_group_name_prefix = "${var.name}-"
  node_role_arn          = "arn:aws:iam::123456789012:role/node"
  subnet_ids             = var.subnets
  ami_type               = "AL2023_x86_64_STANDARD"
  instance_types         = var.types
  labels                 = var.labels
  scaling_config {
    min_size     = 0
    desired_size = 0
    max_size     = 3
  }
  dynamic "launch_template" {
    for_each = [1]
    content {
      id      = local.template
      version = aws_launch_template.this.latest_version
    }
  }
  lifecycle {
    ignore_changes = [remote_access]
  }
}
