<?xml version="1.0" encoding="UTF-8"?>
<!--
  Fast DDS sends through a shared-memory segment of 0.5 MB, less than one 640x480 colour image, so best-effort
  images are lost and reliable ones are sent again. This adds a larger segment and leaves the network as it is.
  The segment is the sender's: the nodes take this file by themselves, and a camera's driver needs
  FASTRTPS_DEFAULT_PROFILES_FILE set to it.
-->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_shared_memory</transport_id>
      <type>SHM</type>
      <segment_size>33554432</segment_size>
      <port_queue_capacity>4096</port_queue_capacity>
    </transport_descriptor>
  </transport_descriptors>
  <!-- A reply is dropped if its caller has not been discovered within this time, by default 0.1 s. -->
  <data_writer profile_name="service">
    <qos>
      <reliability>
        <kind>RELIABLE</kind>
        <max_blocking_time><sec>4</sec></max_blocking_time>
      </reliability>
    </qos>
  </data_writer>
  <participant profile_name="ground3d_ros" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>large_shared_memory</transport_id>
      </userTransports>
      <useBuiltinTransports>true</useBuiltinTransports>
    </rtps>
  </participant>
</profiles>
